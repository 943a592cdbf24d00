// The cases that every backend passes. A test program includes this file beside a module `harness`.

mod algorithms;
mod alignment;
mod arithmetic;
mod atomics;
mod buffers;
mod compute;
mod control;
mod corners;
mod dispatch;
mod faults;
mod groups;
mod iterators;
mod lanes;
mod language;
mod maths;
mod methods;
mod operators;
mod printing;
mod published;
mod queues;
mod spelling;
mod tensors;
mod variants;
mod views;
mod waiting;
mod warps;
