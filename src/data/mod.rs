//! perf.data records and tracepoint formats: parse, encode, order.

pub mod tracepoint;
