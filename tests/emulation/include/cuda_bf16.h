#include "emulator/narrow_floats.h"
