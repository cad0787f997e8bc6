"""What kernels read and write: samples, records, kept rows and error flags."""
