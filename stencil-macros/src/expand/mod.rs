//! From a kernel's body to the flat IR, by running it symbolically.
//!
//! Loops are unrolled and branches become selects. What is the same at every point is not
//! translated at all: it is copied, with the user's names and scopes, into the kernel's *uniform
//! code*, which runs once a step and hands numbers to the loops through slots.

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

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Block, Ident};

use self::branch::Branch;
use self::constant::Known;
use self::jump::Exit;
use self::scope::{State, Variable};
use self::storage::Storage;
use self::sweep::Sweeping;
use crate::ir::{Kernel, MOST_NODES, NodeId, RANK, TypeId, Types};
use crate::syntax::{Constant, Errors, Imports, Signature, error_at, identifiers};

/// Limits past which rustc would take minutes, or overflow its stack.
const MOST_STEPS: usize = 1_000_000;
const DEEPEST: usize = 400;

/// The kernel, and the statements of its uniform code.
///
/// They expect [`hoist`], [`result`] and a [`witness`] of each type to be in scope.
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
        branches: Vec::new(),
        storage: Storage::default(),
        sweeping: Sweeping::default(),
        loops: Vec::new(),
        exit: None,
        serial: 0,
        steps: 0,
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
    (expander.kernel, expander.code)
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
    branches: Vec<Branch>,
    storage: Storage,
    sweeping: Sweeping,
    /// The numbers of the run-time loops around this place.
    loops: Vec<usize>,
    /// Where `break` and `continue` lead.
    exit: Option<Exit>,
    /// Numbers branches and temporaries.
    serial: usize,
    steps: usize,
    depth: usize,
    exhausted: bool,
}

/// What an expression comes to.
#[derive(Clone)]
enum Value {
    /// Rust for the uniform code, valid until the next statement.
    Uniform(TokenStream, Known),
    Node(NodeId),
    /// An array or a tuple.
    Group(Vec<Value>),
}

impl Value {
    const UNIT: Self = Self::Group(Vec::new());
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

    /// Counts work against the limits, and reports the first one that is passed.
    fn spend(&mut self, steps: usize, place: &impl ToTokens) -> Outcome<()> {
        self.steps += steps;
        if self.exhausted {
            return Err(Stop::Failed);
        }
        let problem = if self.depth > DEEPEST {
            format!("this is nested more than {DEEPEST} deep; name parts of it with `let`")
        } else if self.kernel.graph.len().max(self.kernel.types.all().len()) > MOST_NODES
            || self.steps > MOST_STEPS
        {
            format!(
                "the kernel is too large: unrolled, it has over {MOST_NODES} operations or \
                 {MOST_STEPS} steps; split it in several"
            )
        } else {
            return Ok(());
        };
        self.exhausted = true;
        self.fail(error_at(place, problem))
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
