mod interpreter;
mod objects;
mod prologues;
mod refusals;
