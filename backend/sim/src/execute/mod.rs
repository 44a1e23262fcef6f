//! Carries out instructions. Each is prepared once, as an [`Action`], and a [`Machine`] runs it.

mod access;
mod address;
mod control;
mod fetch;
mod matrix;
mod scalar;
mod schedule;
mod strict;
mod tiles;
mod vector;
mod wide;

use gfxc_mc::{Inst, Packet};
use gfxc_targets::Target;
use gfxc_targets::isa::{Flow, Modifier, Role, Tag};
use gfxc_targets::meaning::{self, Context, Meaning, Settings};
use gfxc_targets::sync::Waits;

use crate::barriers::Barriers;
use crate::code::{Listing, Step};
use crate::dispatch::Dispatch;
use crate::error::{Result, fail};
use crate::memory::{Global, Lds};
use crate::object::Allocation;
use crate::pending::Scoreboard;
use crate::wave::{EXEC, SCC, VCC, Wave};
use crate::{Error, ErrorKind, Statistics};
use access::Access;
use control::Control;
use matrix::{Layouts, MatrixStep};
use scalar::ScalarStep;
use tiles::TileTransfer;
use vector::{VectorStep, Workspace};
use wide::FieldStep;

pub(crate) enum Action {
    Scalar(ScalarStep),
    Vector(Box<VectorStep>),
    Dual(Box<[VectorStep; 2]>),
    Fields(Box<FieldStep>),
    Matrix(Box<MatrixStep>),
    Access(Box<Access>),
    Tile(TileTransfer),
    Wait(Waits),
    /// To this place in the image.
    Jump(u64),
    Branch(fn(&Context) -> bool, u64),
    Control(Control),
}

impl Action {
    /// `next` is where the following instruction is in the image.
    pub fn prepare(
        target: &Target,
        allocation: &Allocation,
        packet: &Packet,
        next: u64,
    ) -> Result<Action> {
        let inst = &packet.first;
        if let Some(second) = &packet.second {
            let half = |inst: &Inst| match meaning::meaning(inst.op) {
                Some(Meaning::Vector(run)) => VectorStep::new(target, allocation, inst, run),
                _ => Err(no_meaning(inst)),
            };
            return Ok(Action::Dual(Box::new([half(inst)?, half(second)?])));
        }
        for modifier in [Modifier::Gds, Modifier::Tfe] {
            if modifier_of(inst, modifier) != 0 {
                fail!(Unsupported, "the modifier `{}` is not simulated", modifier.name());
            }
        }
        if let Some(waits) = gfxc_sync::waits_of(target, inst) {
            return Ok(Action::Wait(waits));
        }
        if let Some(control) = Control::new(allocation, inst, next)? {
            return Ok(Action::Control(control));
        }
        if inst.op.is(Tag::Tensor) && (inst.op.is(Tag::ToLds) || inst.op.is(Tag::FromLds)) {
            return Ok(Action::Tile(TileTransfer::new(allocation, inst)?));
        }
        if let Some(transfer) = meaning::transfer(inst.op) {
            return Ok(Action::Access(Box::new(Access::new(target, allocation, inst, transfer)?)));
        }
        if let Some(product) = meaning::product(inst.op) {
            let step = MatrixStep::new(&Context::new(target), allocation, inst, product)?;
            return Ok(Action::Matrix(Box::new(step)));
        }
        if let Some(fields) = meaning::fieldwise(inst.op) {
            return Ok(Action::Fields(Box::new(FieldStep::new(target, allocation, inst, fields)?)));
        }
        Ok(match meaning::meaning(inst.op) {
            _ if inst.op.info().flow == Flow::Jump => Action::Jump(branch_target(inst, next)),
            Some(Meaning::Branch(test)) => Action::Branch(test, branch_target(inst, next)),
            Some(Meaning::Scalar(run)) => Action::Scalar(ScalarStep::new(allocation, inst, run)?),
            Some(Meaning::Vector(run)) => {
                Action::Vector(Box::new(VectorStep::new(target, allocation, inst, run)?))
            }
            Some(Meaning::Atomic(_)) | None => return Err(no_meaning(inst)),
        })
    }
}

fn no_meaning(inst: &Inst) -> Error {
    ErrorKind::Unsupported.error(format_args!("`{}` has no described meaning", inst.op.name()))
}

/// Zero if it is left out.
fn modifier_of(inst: &Inst, modifier: Modifier) -> i32 {
    inst.get(modifier).unwrap_or(0)
}

fn settings_of(inst: &Inst) -> Settings {
    Settings::new(|modifier| inst.get(modifier).map(i64::from))
}

fn branch_target(inst: &Inst, next: u64) -> u64 {
    let words = inst.operand(Role::Target).and_then(|operand| operand.as_constant()).unwrap_or(0);
    next.wrapping_add_signed(4 * i64::from(words as i16))
}

/// All that the waves of the running workgroup share.
pub(crate) struct Machine<'a> {
    listing: Listing<'a>,
    dispatch: &'a Dispatch<'a>,
    global: &'a mut Global,
    lds: Lds,
    barriers: Barriers,
    /// One for each wave. A wave's loads into LDS concern the others too.
    boards: Vec<Scoreboard>,
    workspace: Box<Workspace>,
    layouts: Layouts,
    statistics: Statistics,
    /// Instructions executed so far, which is also what clocks read.
    steps: u64,
}

impl Machine<'_> {
    #[inline]
    fn context(&self, wave: &Wave, settings: Settings) -> Context {
        Context {
            facts: self.listing.target.facts(),
            lanes: wave.lanes,
            mode: wave.mode.float,
            settings,
            exec: wave.mask(EXEC),
            mask: wave.mask(VCC),
            scc: wave.scalars[SCC] != 0,
        }
    }

    #[inline]
    fn execute(&mut self, wave: &mut Wave, step: &Step) -> Result<()> {
        self.check_registers(wave, step)?;
        if step.reads_flags {
            wave.derive_flags();
        }
        let mut next = step.next;
        match &step.action {
            Action::Scalar(scalar) => scalar.run(self.context(wave, Settings::default()), wave),
            Action::Vector(vector) => self.run_vectors(wave, std::slice::from_ref(vector)),
            Action::Dual(pair) => self.run_vectors(wave, &**pair),
            Action::Fields(fields) => fields.run(&self.context(wave, Settings::default()), wave),
            Action::Matrix(matrix) => {
                matrix.run(self.context(wave, Settings::default()), wave, &mut self.layouts)?
            }
            Action::Access(access) => self.access(wave, access, step.event)?,
            Action::Tile(tile) => self.move_tile(wave, tile, step.event)?,
            Action::Wait(waits) => self.boards[wave.index].wait(waits),
            Action::Jump(place) => next = *place,
            Action::Branch(test, place) => {
                if test(&self.context(wave, Settings::default())) {
                    next = *place;
                }
            }
            Action::Control(control) => next = self.control(wave, control, next)?,
        }
        if let Some(event) = step.event {
            self.boards[wave.index].issue(event, wave.pc, &step.writes);
        }
        wave.pc = next;
        Ok(())
    }
}
