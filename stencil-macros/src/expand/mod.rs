//! From a kernel's body to the flat IR, by running it symbolically.
//!
//! Loops are unrolled and branches become selects. What is the same at every point is not
//! translated at all: it is copied, with the user's names and scopes, into the kernel's *uniform
//! code*, which runs once a step and hands numbers to the loops through slots.

mod ancestry;
mod assignment;
mod branch;
mod call;
mod carrying;
mod constant;
mod derivative;
mod expression;
mod field;
mod index;
mod inline;
mod jump;
mod limits;
mod list;
mod lookup;
mod looping;
mod matching;
mod method;
mod nodes;
mod reduction;
mod scaling;
mod scope;
mod shift;
mod statement;
mod storage;
mod sweep;
mod uniformity;
mod unroll;
mod value;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Ident};

use self::ancestry::Ancestry;
use self::branch::Branch;
use self::constant::Known;
use self::jump::Exit;
use self::scope::{State, Variable};
use self::storage::Storage;
use self::sweep::Sweeping;
use self::value::Value;
use crate::ir::{Kernel, RANK, TypeId, Types};
use crate::syntax::{Constant, Errors, Imports, Signature, identifiers};

/// The kernel, and the statements of its uniform code.
///
/// They expect [`hoist`], [`result`] and a [`witness`] of each declared type to be in scope.
pub fn expand(
    signature: &Signature,
    imports: &Imports,
    constants: &[Constant],
    body: &Block,
    errors: &mut Errors,
) -> (Kernel, TokenStream) {
    let (types, is_over_list) =
        (Types::new(signature.fields().count()), signature.lists().count() > 0);
    let kernel = Kernel { types, is_over_list, ..Kernel::default() };
    let mut expander = Expander {
        signature,
        imports,
        first_visible: 0,
        errors,
        kernel,
        code: TokenStream::new(),
        variables: Vec::new(),
        names: HashMap::new(),
        ancestries: Vec::new(),
        witnessed: HashSet::new(),
        branches: Vec::new(),
        storage: Storage::default(),
        sweeping: Sweeping::default(),
        loops: Vec::new(),
        exit: None,
        serial: 0,
        steps: Cell::new(0),
        uniform_operators: 0,
        depth: 0,
        exhausted: false,
    };
    expander.import(imports);
    expander.scoped(|expander| {
        expander.declare_inputs(constants, body);
        let want = if signature.result.is_some() { Want::Result } else { Want::Effect };
        expander.body(body, want).ok()
    });
    expander.finish();
    // rustc need not go through what has been refused for its size.
    if expander.exhausted {
        return (expander.kernel, TokenStream::new());
    }
    let witnesses = expander.declare_witnesses(expander.kernel.types.inferred());
    (expander.kernel, TokenStream::from_iter([witnesses, expander.code]))
}

/// The name of the runtime's `Hoist` in uniform code.
pub fn hoist() -> Ident {
    Ident::new("hoist", Span::mixed_site())
}

/// The name of the `Option` in which the uniform code leaves what the kernel returns.
pub fn result() -> Ident {
    Ident::new("result", Span::mixed_site())
}

/// The name of a variable of type `ty` in uniform code, for messages to place at `span`.
pub fn witness(ty: TypeId, span: Span) -> Ident {
    Ident::new(&format!("value{}", ty.0), Span::mixed_site().located_at(span))
}

/// The span for code of the compiler's own, which messages place at the user's `place`.
fn generated_at(place: &impl Spanned) -> Span {
    Span::mixed_site().located_at(place.span())
}

struct Expander<'a> {
    signature: &'a Signature,
    /// Those of the kernel, or of the helper that is being inlined.
    imports: &'a Imports,
    /// Variables before this one belong to that helper's callers.
    first_visible: usize,
    errors: &'a mut Errors,
    kernel: Kernel,
    /// The uniform code of the innermost block so far.
    code: TokenStream,
    /// Innermost last.
    variables: Vec<Variable>,
    /// For each name, where in `variables` it has been declared. Some of those have since ended.
    names: HashMap<String, Vec<usize>>,
    /// Of the first nodes.
    ancestries: Vec<Ancestry>,
    /// The inferred types whose witnesses the uniform code declares.
    witnessed: HashSet<TypeId>,
    branches: Vec<Branch>,
    storage: Storage,
    sweeping: Sweeping,
    /// The numbers of the run-time loops around this place.
    loops: Vec<usize>,
    /// Where `break` and `continue` lead.
    exit: Option<Exit>,
    /// Numbers branches and temporaries.
    serial: usize,
    steps: Cell<usize>,
    uniform_operators: usize,
    depth: usize,
    exhausted: bool,
}

/// Whether a block is there for its value.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Value,
    Effect,
    /// It is the body of a kernel that returns a value.
    Result,
}

/// Why the rest of an expression or block is not run.
enum Stop {
    /// The error has been recorded.
    Failed,
    /// All points leave an unrolled loop, or its round.
    Break,
    Continue,
}

type Outcome<T> = Result<T, Stop>;

impl Expander<'_> {
    fn fail<T>(&mut self, error: syn::Error) -> Outcome<T> {
        self.errors.push(error);
        Err(Stop::Failed)
    }

    /// Runs the body of the kernel or of a helper.
    fn body(&mut self, body: &Block, want: Want) -> Outcome<Value> {
        let exit = self.exit.take();
        let value = self.block(body, want);
        self.exit = exit;
        value
    }

    /// Binds `t` and `len`, with the body's own hygiene, which a `macro_rules!` may have changed.
    fn declare_builtins(&mut self, body: &Block) {
        let (used, hoist) = (identifiers(body.to_token_stream()), hoist());
        self.count_steps(used.len() * limits::VISIT);
        let as_written = |name: &str| {
            used.iter().find(|ident| *ident == name).filter(|name| self.find(name).is_none())
        };
        let (t, len) = (as_written("t"), as_written("len"));
        if let Some(t) = t.filter(|_| self.signature.has_time()) {
            self.code.extend(quote!(let #t = #hoist.time();));
            self.declare(t, false, State::Time);
        }
        if let Some(len) = len.filter(|_| !self.signature.options.axes.is_empty()) {
            self.code.extend(quote!(let #len = |axis| #hoist.len(axis);));
        }
    }

    fn declare_inputs(&mut self, constants: &[Constant], body: &Block) {
        let (signature, used) = (self.signature, identifiers(body.to_token_stream()));
        for Constant { name, value, .. } in constants {
            self.declare_constant(
                name,
                value.base10_parse().map_or(Known::Unknown, Known::Integer),
            );
        }
        for (axis, name) in (RANK - signature.rank..).zip(&signature.options.axes) {
            let written = used.iter().find(|ident| *ident == name).unwrap_or(name);
            self.code.extend(quote!(let #written = __stencil::Axis(#axis);));
            self.declare(name, false, State::Axis(axis));
        }
        self.declare_fields();
        signature.lists().for_each(|(parameter, data, _)| self.declare_list(&parameter.name, data));
        for parameter in signature.uniforms() {
            let shape = self.shape_of_type(&parameter.ty);
            self.declare(&parameter.name, parameter.is_mut, State::Uniform(shape));
            if !parameter.is_mut && lookup::is_slice(&parameter.ty) {
                self.storage.lent.push(self.variables.len() - 1);
            }
        }
        self.declare_builtins(body);
    }
}
