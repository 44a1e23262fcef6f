//! The left side of a rule: a tree of operations, and the Rust that matches it.

use gfxc_tdl::{Diagnostic, Expr, ExprKind, Result};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::operations::{IrOperation, Type};
use super::scope::{Meaning, Scope, as_cast, check_size, literal_bits, variable};
use crate::rust::int;

/// A name that comes twice must match the same value twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tree {
    Value(String),
    Immediate(String),
    Literal(u64),
    Operation { index: usize, instance: Type, operands: Vec<Tree> },
}

impl Tree {
    /// Returns the tree and its type, and adds its names to the scope.
    pub fn read(expr: &Expr, expected: Option<Type>, scope: &mut Scope) -> Result<(Tree, Type)> {
        if let Some((ty, inner)) = as_cast(expr) {
            expected.map_or(Ok(()), |wanted| check_size(expr.span, ty, wanted))?;
            return Tree::read(inner, Some(ty), scope);
        }
        if let ExprKind::Call { name, args } = &expr.kind {
            let applied = scope.apply(name, args, expected)?;
            let operands = args.iter().zip(&applied.operands);
            let operands =
                operands.map(|(arg, &ty)| Ok(Tree::read(&arg.value, Some(ty), scope)?.0));
            let operands: Vec<_> = operands.collect::<Result<_>>()?;
            let is_impure = |tree: &Tree| matches!(tree, Tree::Operation { index, .. } if !scope.operations[*index].is_pure);
            if let Some(at) = operands.iter().position(is_impure).filter(|_| !scope.fuses) {
                let message = "an operation that is not pure can only be the root of a tree";
                return Err(Diagnostic::error(args[at].value.span, message));
            }
            let tree =
                Tree::Operation { index: applied.index, instance: applied.instance, operands };
            return Ok((tree, applied.result));
        }

        let misplaced = || Diagnostic::error(expr.span, format!("`{expr}` cannot be matched"));
        let wanted = expected.ok_or_else(misplaced)?;
        if let Some(bits) = literal_bits(expr, wanted)? {
            return Ok((Tree::Literal(bits), wanted));
        }
        let (name, meaning) = match &expr.kind {
            ExprKind::Binder { ty, name } if &*ty.value == "imm" => {
                (name.value.to_string(), Meaning::Immediate(wanted))
            }
            ExprKind::Binder { ty, name } => {
                let unknown =
                    || Diagnostic::error(ty.span, format!("`{}` is not a type", ty.value));
                let ty = Type::of_values(&ty.value).ok_or_else(unknown)?;
                (name.value.to_string(), Meaning::Value(ty))
            }
            ExprKind::Name(name) => match Type::of_values(name) {
                Some(ty) => (scope.names.len().to_string(), Meaning::Value(ty)),
                None => (name.to_string(), scope.meaning(name).unwrap_or(Meaning::Value(wanted))),
            },
            _ => return Err(misplaced()),
        };
        if scope.meaning(&name).is_none() {
            scope.names.push((name.clone(), meaning));
        }
        match meaning {
            Meaning::Value(ty) => {
                check_size(expr.span, ty, wanted).map(|()| (Tree::Value(name), ty))
            }
            _ => Ok((Tree::Immediate(name), wanted)),
        }
    }

    pub fn operands(&self) -> &[Tree] {
        if let Tree::Operation { operands, .. } = self { operands } else { &[] }
    }

    fn names<'t>(&'t self, found: &mut Vec<&'t str>) {
        if let Tree::Value(name) | Tree::Immediate(name) = self {
            found.push(name);
        }
        self.operands().iter().for_each(|operand| operand.names(found));
    }

    fn repeats(&self) -> usize {
        let mut names = Vec::new();
        self.names(&mut names);
        (0..names.len()).filter(|&at| names[..at].contains(&names[at])).count()
    }

    /// Larger for a tree that matches less.
    pub fn size(&self) -> usize {
        fn nodes(tree: &Tree) -> usize {
            match tree {
                Tree::Value(_) => 0,
                Tree::Immediate(_) => 1,
                _ => 2 + tree.operands().iter().map(nodes).sum::<usize>(),
            }
        }
        nodes(self) + self.repeats()
    }

    /// Whether it matches its operation whatever the operands are.
    pub fn is_total(&self) -> bool {
        self.repeats() == 0 && self.operands().iter().all(|tree| matches!(tree, Tree::Value(_)))
    }

    /// Whether it is sure to match all that `other` matches.
    pub fn covers(&self, other: &Tree) -> bool {
        fn shape_covers(a: &Tree, b: &Tree) -> bool {
            match (a, b) {
                (Tree::Value(_), _)
                | (Tree::Immediate(_), Tree::Immediate(_) | Tree::Literal(_)) => true,
                (
                    Tree::Operation { index, instance, operands },
                    Tree::Operation {
                        index: other_index,
                        instance: other_instance,
                        operands: others,
                    },
                ) => {
                    (index, instance) == (other_index, other_instance)
                        && operands.iter().zip(others).all(|(a, b)| shape_covers(a, b))
                }
                _ => a == b,
            }
        }
        self == other || (self.repeats() == 0 && shape_covers(self, other))
    }

    /// The tree in each order that commuting allows. Constants are always second.
    pub fn orders(&self, operations: &[IrOperation]) -> Vec<Tree> {
        let &Tree::Operation { index, instance, ref operands } = self else {
            return vec![self.clone()];
        };
        let mut lists = vec![Vec::new()];
        for operand in operands {
            let choices = operand.orders(operations);
            let extend = |list: &Vec<Tree>, choice: &Tree| {
                [&list[..], std::slice::from_ref(choice)].concat()
            };
            lists = lists.iter().flat_map(|list| choices.iter().map(|c| extend(list, c))).collect();
        }
        let is_constant = |tree: &Tree| matches!(tree, Tree::Immediate(_) | Tree::Literal(_));
        let is_operation = |tree: &Tree| matches!(tree, Tree::Operation { .. });
        if operations[index].commutes
            && !is_constant(&operands[1])
            && operands[..2].iter().any(is_operation)
        {
            let mut exchanged = lists.clone();
            exchanged.iter_mut().for_each(|list| list.swap(0, 1));
            lists.extend(exchanged);
        }
        lists.into_iter().map(|operands| Tree::Operation { index, instance, operands }).collect()
    }

    /// The links of an `if let` chain that matches the root's operands, which are in `operands`.
    /// Each operation below the root must also pass the graph's test called `inner_test`.
    pub fn emit_tests(
        &self,
        operations: &[IrOperation],
        inner_test: Option<&str>,
    ) -> Vec<TokenStream> {
        let mut matcher = Matcher { operations, inner_test, bound: Vec::new(), tests: Vec::new() };
        matcher.operands(self, &quote!(operands));
        matcher.tests
    }
}

struct Matcher<'m, 'a> {
    operations: &'m [IrOperation<'a>],
    inner_test: Option<&'m str>,
    bound: Vec<&'m str>,
    tests: Vec<TokenStream>,
}

impl<'m> Matcher<'m, '_> {
    fn operands(&mut self, tree: &'m Tree, list: &TokenStream) {
        for (position, operand) in tree.operands().iter().enumerate() {
            let position = int(position);
            self.value(operand, &quote!(#list[#position]));
        }
    }

    fn value(&mut self, tree: &'m Tree, value: &TokenStream) {
        match tree {
            Tree::Literal(bits) => {
                let bits = int(*bits);
                self.tests.push(quote!(graph.constant(#value) == Some(#bits)));
            }
            Tree::Value(name) | Tree::Immediate(name) => {
                let is_new = !self.bound.contains(&name.as_str());
                self.bound.push(name);
                let name = variable(name);
                let number = quote!(graph.constant(#value).map(i128::from));
                self.tests.push(match (tree, is_new) {
                    (Tree::Value(_), true) => quote!(let #name = #value),
                    (Tree::Value(_), false) => quote!(#name == #value),
                    (_, true) => quote!(let Some(#name) = #number),
                    (_, false) => quote!(Some(#name) == #number),
                });
            }
            Tree::Operation { index, instance, .. } => {
                let inner = format_ident!("inner{}", self.tests.len());
                let (operation, ty) = (self.operations[*index].emit(), instance.emit());
                self.tests.push(quote!(let Some(#inner) = graph.operands(#value, #operation, #ty)));
                if let Some(test) = self.inner_test.map(|test| format_ident!("{test}")) {
                    self.tests.push(quote!(graph.#test(#value)));
                }
                self.operands(tree, &quote!(#inner));
            }
        }
    }
}
