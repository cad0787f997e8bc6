// Exports a __global__ function, and its parameter types, from the library it is compiled into.
#pragma once

#include "emulator/narrow_floats.h"
#include "emulator/scheduler.h"

// The linker's bounds of the variables without an initialiser. In a kernel's library those are its
// __shared__ variables, so the scheduler poisons this range before each block.
extern "C" [[gnu::visibility("hidden")]] char __bss_start[], _end[];

namespace emulator {

// Mirrored by Parameter in arguments.py.
struct Parameter {
  bool is_pointer;
  char kind;  // NumPy's letter, with 'E' for bfloat16 and 'V' for void and structs
  unsigned size;
};

template <class T>
constexpr char kind_of() {
  if (std::is_same_v<T, bool>) return 'b';
  if (std::is_same_v<T, __nv_bfloat16>) return 'E';
  if (std::is_same_v<T, __half> || std::is_floating_point_v<T>) return 'f';
  if (std::is_integral_v<T>) return std::is_signed_v<T> ? 'i' : 'u';
  return std::is_enum_v<T> ? 'i' : 'V';
}

template <class T>
constexpr Parameter describe() {
  using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
  using Sized = std::conditional_t<std::is_void_v<Element>, char, Element>;
  return {std::is_pointer_v<T>, kind_of<Element>(), sizeof(Sized)};
}

// Mirrored by Entry in module.py.
struct Entry {
  Kernel kernel;
  const Parameter* parameters;
  unsigned parameter_count;
};

template <auto function>
struct Exported;

template <class... Parameters, void (*function)(Parameters...)>
struct Exported<function> {
  template <size_t... index>
  static void call(void** values, std::index_sequence<index...>) {
    function(*static_cast<Parameters*>(values[index])...);
  }

  static void run_thread(void** values) { call(values, std::index_sequence_for<Parameters...>{}); }

  static constexpr Parameter parameters[] = {describe<Parameters>()..., {}};
  static constexpr Entry entry = {{run_thread, __bss_start, _end}, parameters, sizeof...(Parameters)};
};

}  // namespace emulator

#define EXPORT_KERNEL(symbol, ...)                                    \
  extern "C" [[gnu::externally_visible]] const emulator::Entry symbol = \
      emulator::Exported<__VA_ARGS__>::entry;
