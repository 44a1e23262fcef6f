//! A function: its signature, its blocks and the pools that hold its instructions.

use super::*;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

index! {
    /// A basic block: an index into [`Function::blocks`].
    Block
}

impl Block {
    pub const ENTRY: Block = Block(0);
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub ty: Type,
    /// Empty if the parameter is numbered or unnamed.
    pub name: Symbol,
    pub attributes: ParamAttributes,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Symbol,
    pub offset: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub convention: CallingConvention,
    pub params: Vec<Param>,
    pub variadic: bool,
    pub return_type: Type,
    pub return_attributes: ParamAttributes,
    pub align: Option<Align>,
    /// See [`Module::attribute`].
    pub attributes: Arc<[Attribute]>,
    pub f32_denormals: Denormals,
    /// For every other floating-point type.
    pub denormals: Denormals,
    /// See [`Module::function_metadata`].
    pub metadata: Vec<(Symbol, Md)>,
    /// Each block's instructions: phis first, one terminator last. Empty for a declaration.
    pub blocks: Vec<Vec<InstId>>,
    /// The parameters, then instructions in no order. Those that passes removed stay here, in no block.
    pub insts: Vec<Inst>,
    pub(crate) operands: Vec<Value>,
    /// Empty until `prepare` has run.
    pub shape: Shape,
}

impl Index<InstId> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id.index()]
    }
}

impl IndexMut<InstId> for Function {
    #[inline]
    fn index_mut(&mut self, id: InstId) -> &mut Inst {
        &mut self.insts[id.index()]
    }
}

impl Index<Block> for Function {
    type Output = Vec<InstId>;

    #[inline]
    fn index(&self, block: Block) -> &Vec<InstId> {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut Vec<InstId> {
        &mut self.blocks[block.index()]
    }
}

impl Function {
    /// An external function with no parameters, result or body.
    pub fn new(name: Symbol, offset: u32) -> Function {
        Function {
            name,
            offset,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            convention: CallingConvention::C,
            params: Vec::new(),
            variadic: false,
            return_type: Type::VOID,
            return_attributes: ParamAttributes::default(),
            align: None,
            attributes: Arc::default(),
            f32_denormals: Denormals::default(),
            denormals: Denormals::default(),
            metadata: Vec::new(),
            blocks: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
            shape: Shape::default(),
        }
    }

    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn is_kernel(&self) -> bool {
        self.convention == CallingConvention::Kernel
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    #[inline]
    pub fn operands(&self, id: InstId) -> &[Value] {
        &self.operands[self[id].operand_range()]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> InstId {
        *self[block].last().expect("a block ends in a terminator")
    }

    /// One per edge. A branch gives its true target first.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        self.operands(self.terminator(block)).iter().filter_map(|operand| operand.as_block())
    }

    pub fn phis(&self, block: Block) -> &[InstId] {
        let insts = &self[block];
        &insts[..insts.iter().take_while(|&&id| matches!(self[id].op, Op::Phi)).count()]
    }

    /// A phi's value for each predecessor, once each, in no order.
    pub fn incoming(&self, phi: InstId) -> impl Iterator<Item = (Value, Block)> + Clone {
        self.operands(phi).chunks_exact(2).map(|pair| (pair[0], pair[1].block()))
    }

    #[inline]
    pub fn type_of(&self, constants: &Constants, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(id) => self[id].ty,
            ValueKind::Const(constant) => constants[constant].ty,
            ValueKind::Block(_) => Type::LABEL,
        }
    }
}
