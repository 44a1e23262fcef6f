//! Binds a meaning to one operation's operands, and gives the Rust function that carries it out.

use gfxc_tdl::{Diagnostic, Expr, ExprKind, Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::check::{Checker, Scope, lane_bits, lane_slices};
use super::types::{BOOL, INT, Kind, Shape, Term};
use crate::isa::{Member, Operand, Operation};
use crate::rust::{identifier, int};

/// `gfxc_targets::meaning::OPERANDS`.
const OPERANDS: usize = 5;

/// The modifiers in `gfxc_targets::meaning::Settings` that are numbers.
const SETTINGS: [&str; 6] = ["bitop3", "op_sel", "op_sel_hi", "neg_lo", "offset", "swizzle"];

/// A function with no name yet.
pub struct Routine {
    /// The variant of `gfxc_targets::meaning::Meaning` that holds it.
    pub variant: &'static str,
    /// Its parameters, result type and body.
    pub rest: TokenStream,
}

/// A described meaning of one operation.
pub struct Binding<'a, 'b> {
    pub record: Record<'a>,
    pub operation: &'b Operation<'a>,
    pub shapes: &'b [(Member<'a>, Shape)],
    pub checker: &'b mut Checker<'a>,
}

fn has(members: &[Member], name: &str) -> bool {
    members.iter().any(|member| member.name == name)
}

fn mentions(expr: &Expr, name: &str) -> bool {
    matches!(&expr.kind, ExprKind::Name(own) if &**own == name)
        || expr.children().into_iter().any(|child| mentions(child, name))
}

impl<'a> Binding<'a, '_> {
    fn error(&self, message: &str) -> Diagnostic {
        self.record.error(format!("`{}` {message}", self.operation.name))
    }

    fn shape_of(&self, data: Member) -> Result<Shape> {
        let found = self.shapes.iter().find(|(known, _)| *known == data);
        let unfit = || self.error(&format!("has a `{}`, which no meaning can hold", data.name));
        found.map(|(_, shape)| *shape).ok_or_else(unfit)
    }

    fn shape(&self, operand: &Operand) -> Result<Shape> {
        // The type of a mixed source depends on the instruction, so its meaning gets the bits.
        let mixed = self.operation.is("mixed") && !operand.written;
        if mixed { Ok(Shape::DWORD) } else { self.shape_of(operand.data) }
    }

    /// The field that gives the new value of `what`, which must be set just when that is `written`.
    fn output(&self, field: &str, what: &str, written: bool) -> Result<Option<&'a Expr>> {
        match (self.record.get::<Option<&Expr>>(field)?, written) {
            (None, true) => Err(self.error(&format!("writes {what}, so it needs `{field}`"))),
            (Some(_), false) => {
                Err(self.error(&format!("does not write {what}, so it cannot have `{field}`")))
            }
            (expr, _) => Ok(expr),
        }
    }

    /// The modifiers that the operation takes and the special registers that it reads.
    fn surroundings(&self) -> Scope<'a> {
        let Operation { modifiers, reads, .. } = self.operation;
        let mut scope = Scope::default();
        for name in SETTINGS.into_iter().filter(|name| has(modifiers, name)) {
            let field = identifier(name);
            scope.alias(name, INT, quote!((c.settings.#field as i128)));
        }
        if has(modifiers, "clamp") {
            scope.alias("clamp", BOOL, quote!(c.settings.clamp));
        }
        if has(reads, "scc") {
            scope.alias("scc", BOOL, quote!(c.scc));
        }
        if has(reads, "exec") {
            scope.alias("exec", INT, quote!((c.exec as i128)));
        }
        scope
    }

    pub fn arithmetic(&mut self) -> Result<Routine> {
        let operation = self.operation;
        if operation.operands.len() > OPERANDS {
            return Err(self.error(&format!("has more than {OPERANDS} operands")));
        }
        if operation.is("salu") && operation.flow.name == "next" {
            self.scalar()
        } else if operation.is("valu") || operation.is("cross_lane") && !operation.is("load") {
            self.vector()
        } else {
            Err(self.error("is not an ALU operation"))
        }
    }

    fn scalar(&mut self) -> Result<Routine> {
        let operation = self.operation;
        let mut inputs = Vec::new();
        for (position, operand) in operation.operands.iter().enumerate().filter(|(_, o)| o.read) {
            let position = int(position);
            inputs.push((operand.role.name, self.shape(operand)?, quote!(operands[#position])));
        }
        let mut scope = self.surroundings();
        let mut body = self.value(&inputs, &mut scope)?;
        let (mut exec, mut scc) = (quote!(c.exec), quote!(c.scc));
        if let Some(expr) = self.output("new_exec", "`exec`", has(&operation.writes, "exec"))? {
            let width = operation.operand("dst").map_or(64, |dst| dst.bits);
            let mask = int(u64::MAX >> (64 - width));
            let code = self.checker.expect(expr, INT, &mut scope)?;
            body.extend(quote!(let exec = #code as u64 & #mask;));
            scope.alias("new_exec", INT, quote!((exec as i128)));
            exec = quote!(c.exec & !#mask | exec);
        }
        if let Some(expr) = self.output("flag", "`scc`", has(&operation.writes, "scc"))? {
            scc = self.checker.expect(expr, BOOL, &mut scope)?;
        }
        self.output("new_src0", "`src0`", false)?;
        let rest = quote! {
            (c: &Context, operands: &[u64; OPERANDS]) -> ScalarResults {
                #body
                ScalarResults { value, exec: #exec, scc: #scc }
            }
        };
        Ok(Routine { variant: "Scalar", rest })
    }

    fn vector(&mut self) -> Result<Routine> {
        let operation = self.operation;
        let mut scope = self.surroundings();
        scope.alias("lane", INT, quote!((lane as i128)));
        let own_bit = quote!((c.mask >> lane & 1 != 0));
        if has(&operation.reads, "vcc") {
            scope.alias("vcc", BOOL, own_bit.clone());
        }
        let (mut inputs, mut before, mut after) = (Vec::new(), quote!(), quote!());
        for (position, operand) in operation.operands.iter().enumerate().filter(|(_, o)| o.read) {
            if operand.is_lane_mask() {
                scope.alias(operand.role.name, BOOL, own_bit.clone());
                continue;
            }
            let (shape, [low, high], at) =
                (self.shape(operand)?, lane_slices(position), int(position));
            before.extend(quote!(let #low = &sources[#at].low[..lanes];));
            if shape.bits() > 32 {
                before.extend(quote!(let #high = &sources[#at].high[..lanes];));
            }
            scope.across_lanes.push((operand.role.name, shape, position));
            inputs.push((operand.role.name, shape, lane_bits(shape, position, &quote!(lane))));
        }

        let mut body = self.value(&inputs, &mut scope)?;
        let dst = operation.operand("dst");
        let shape = dst.map(|dst| self.shape(dst)).transpose()?;
        if let Some(shape) = shape {
            body.extend(quote!(results.low[lane] = value as u32;));
            if shape.bits() > 32 {
                body.extend(quote!(results.high[lane] = (value >> 32) as u32;));
            }
            if let (Kind::Float(format), true) = (shape.kind, self.clamps_by_rule()) {
                let (format, pair) = (format.rust(), shape.pair);
                after.extend(quote!(output::adjust::<#format>(c, results, #pair);));
            }
        }
        let swapped = operation.operand("src0").filter(|src0| src0.written);
        if let (Some(expr), Some(src0)) =
            (self.output("new_src0", "`src0`", swapped.is_some())?, swapped)
        {
            if operation.widest() > 32 {
                return Err(self.error("swaps more than 32 bits"));
            }
            let shape = self.shape(src0)?;
            let bits = shape.encode(&self.checker.expect(expr, shape.ty(), &mut scope)?, false);
            body.extend(quote!(results.high[lane] = #bits as u32;));
        }
        if let Some(expr) = self.output("flag", "`sdst`", operation.operand("sdst").is_some())? {
            let flag = self.checker.expect(expr, BOOL, &mut scope)?;
            before.extend(quote!(let mut mask = 0;));
            body.extend(quote!(mask |= (#flag as u64) << lane;));
            after.extend(quote!(results.mask = mask;));
        }
        self.output("new_exec", "`exec` as a scalar", false)?;
        let count =
            if dst.is_some_and(|dst| dst.accepts("sgpr")) { quote!(1) } else { quote!(lanes) };
        // A `while` loop runs several times faster than a `for` loop in a debug build.
        let rest = quote! {
            (c: &Context, sources: &Sources, results: &mut Results) {
                let lanes = c.lanes.min(64);
                #before
                let mut lane = 0;
                while lane < #count { #body lane += 1; }
                #after
            }
        };
        Ok(Routine { variant: "Vector", rest })
    }

    /// Whether `clamp` has its usual effect. A meaning that reads it says what it does.
    fn clamps_by_rule(&self) -> bool {
        let result = self.record.get::<&Expr>("result");
        has(&self.operation.modifiers, "clamp") && !result.is_ok_and(|expr| mentions(expr, "clamp"))
    }

    /// Statements that name the inputs and put the bits of `dst` in `value`.
    fn value(&mut self, inputs: &[Input<'a>], scope: &mut Scope<'a>) -> Result<TokenStream> {
        let dst = self.operation.operand("dst");
        let (Some(expr), Some(dst)) = (self.output("result", "`dst`", dst.is_some())?, dst) else {
            let lets = name_inputs(inputs, scope);
            return Ok(quote!(#lets let value = 0u64;));
        };
        let shape = self.shape(dst)?;
        let each =
            shape.pair && inputs.iter().any(|(name, shape, _)| *name == "src0" && shape.pair);
        self.compute(expr, shape, inputs, each, scope)
    }

    /// Statements that put the bits of `expr` in `value`, element by element if `each`.
    fn compute(
        &mut self,
        expr: &'a Expr,
        shape: Shape,
        inputs: &[Input<'a>],
        each: bool,
        scope: &mut Scope<'a>,
    ) -> Result<TokenStream> {
        let width = int(shape.width);
        scope.alias("width", INT, quote!((#width as i128)));
        if each {
            let element = |(name, shape, raw): &Input<'a>| {
                let shift = int(shape.width * u32::from(shape.pair));
                (*name, shape.element(), quote!((#raw >> (#shift * element))))
            };
            let elements: Vec<_> = inputs.iter().map(element).collect();
            let mut inner = scope.clone();
            inner.alias("element", INT, quote!((element as i128)));
            let one = self.compute(expr, shape.element(), &elements, false, &mut inner)?;
            return Ok(quote! {
                let each = |element: u32| { #one value };
                let value = each(0) | each(1) << #width;
            });
        }
        let mut code = name_inputs(inputs, scope);
        let result = Term::new(shape.ty(), self.checker.expect(expr, shape.ty(), scope)?);
        code.extend(scope.bind("result", result));
        let result = super::check::variable("result");
        let bits = shape.encode(&quote!(#result), self.clamps_by_rule());
        code.extend(quote!(let value = #bits;));
        let written = shape.decode(&shape.encode(&quote!(#result), false));
        scope.alias("written", written.ty, written.code);
        Ok(code)
    }

    pub fn branch(&mut self) -> Result<Routine> {
        if self.operation.flow.name != "branch" {
            return Err(self.error("is not a conditional branch"));
        }
        let mut scope = self.surroundings();
        if has(&self.operation.reads, "vcc") {
            scope.alias("vcc", INT, quote!((c.mask as i128)));
        }
        let taken = self.checker.expect(self.record.get("taken")?, BOOL, &mut scope)?;
        Ok(Routine { variant: "Branch", rest: quote!((c: &Context) -> bool { #taken }) })
    }

    /// The routine, and the bytes of memory that it changes.
    pub fn atomic(&mut self) -> Result<(Routine, u32)> {
        let Some(data) = self.operation.operand("data").filter(|_| self.operation.is("atomic"))
        else {
            return Err(self.error("is not an atomic with `data`"));
        };
        let shape = self.shape_of(self.record.get("type")?)?;
        if data.bits != shape.bits() && data.bits != 2 * shape.bits() {
            return Err(self.error(&format!("sends {} bits, not {}", data.bits, shape.bits())));
        }
        let mut inputs = vec![("old", shape, quote!(old)), ("data", shape, quote!(sent[0]))];
        if data.bits > shape.bits() || self.operation.operand("data1").is_some() {
            inputs.push(("data1", shape, quote!(sent[1])));
        }
        let stored = self.record.get("stored")?;
        let body = self.compute(stored, shape, &inputs, shape.pair, &mut Scope::default())?;
        let rest = quote!((c: &Context, old: u64, sent: [u64; 2]) -> u64 { #body value });
        Ok((Routine { variant: "Atomic", rest }, shape.bits() / 8))
    }
}

/// A name, and the shape and bits of its value.
type Input<'a> = (&'a str, Shape, TokenStream);

fn name_inputs<'a>(inputs: &[Input<'a>], scope: &mut Scope<'a>) -> TokenStream {
    inputs.iter().map(|(name, shape, raw)| scope.bind(name, shape.decode(raw))).collect()
}
