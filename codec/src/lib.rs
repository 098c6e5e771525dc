//! Frames, serializations and the value tree. Bytes in, bytes out.
