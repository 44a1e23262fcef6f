//! Limits that turn runaway descriptions into quick errors. The book's language page states them.

/// Bytes in one file.
pub const FILE_BYTES: usize = 16 << 20;
/// Levels of brackets, bodies and operators, in source text and in quoted expressions.
pub const NESTING: usize = 128;
/// Levels of class inheritance, of `inherit`, of `defm` and of records that create records.
pub const GENERATIONS: usize = 64;
/// Evaluations that wait for one another.
pub const EVALUATION_DEPTH: usize = 2048;
/// Elements of a list, nodes of a quoted expression or bytes of a string, nested ones included.
pub const VALUE_SIZE: usize = 65_536;
/// The width of a `bits` value.
pub const BITS: usize = 1024;
/// Records, nested and anonymous ones included.
pub const RECORDS: usize = 250_000;
/// Steps of evaluation.
pub const STEPS: usize = 30_000_000;
/// Errors that are printed.
pub const ERRORS: usize = 50;
/// Fields of all classes together, inherited ones included.
pub const CLASS_FIELDS: usize = 1_000_000;
/// Enough for [`EVALUATION_DEPTH`] in a debug build. Only what is used is ever mapped.
pub const STACK_BYTES: usize = 64 << 20;
/// Bytes in the name of a record.
pub const NAME_BYTES: usize = 256;
/// Ancestors of one class, and classes named by one def.
pub const ANCESTORS: usize = 256;
/// Parameters of one class or multiclass.
pub const PARAMETERS: usize = 256;
