//! Runs workgroups one after another, and lets the waves of each take turns.
//!
//! The seed picks whose turn it is and how long it lasts. Turns are long, so code that lacks a
//! barrier is likely to show it, and they do end, so a wave can spin on another of its workgroup.

use gfxc_targets::sync::CounterModel;

use super::Machine;
use crate::barriers::{Barriers, WORKGROUP};
use crate::code::{Code, Listing};
use crate::dispatch::Dispatch;
use crate::entry::Entry;
use crate::error::{Result, fail};
use crate::memory::{Global, Lds};
use crate::pending::Scoreboard;
use crate::trace::Trace;
use crate::wave::{SCALARS, State, Wave};
use crate::{Error, ErrorKind, Statistics};

const LONGEST_TURN: u64 = 4096;

impl<'a> Machine<'a> {
    pub fn new(listing: Listing<'a>, dispatch: &'a Dispatch<'a>, global: &'a mut Global) -> Self {
        Machine {
            listing,
            dispatch,
            global,
            lds: Lds::default(),
            barriers: Barriers::new(0),
            boards: Vec::new(),
            workspace: Box::default(),
            layouts: Default::default(),
            statistics: Statistics::default(),
            steps: 0,
        }
    }

    pub fn run_grid(mut self, code: &mut Code, mut trace: Option<Trace>) -> Result<Statistics> {
        let entry = Entry::new(self.dispatch)?;
        let mut random = fastrand::Rng::with_seed(self.dispatch.launch.seed);
        let [width, height, depth] = self.dispatch.launch.grid.map(u64::from);
        for number in 0..width * height * depth {
            let group = [number % width, number / width % height, number / width / height];
            let group = group.map(|id| id as u32);
            let waves = (0..entry.waves()).map(|index| entry.start(group, index, &mut random));
            let mut waves = waves.collect::<Result<Vec<_>>>()?;
            self.start_workgroup(waves.len(), &mut random);
            while let Some(index) = self.pick(&mut waves, group, &mut random)? {
                let in_grid = number * waves.len() as u64 + index as u64;
                let trace = trace.as_mut().filter(|trace| trace.wave == in_grid);
                let (wave, turn) = (&mut waves[index], random.u64(1..=LONGEST_TURN));
                self.take_turn(code, wave, turn, trace).map_err(|e| self.locate(e, wave, group))?;
            }
        }
        Ok(Statistics { operations: code.operations().collect(), ..self.statistics })
    }

    fn start_workgroup(&mut self, waves: usize, random: &mut fastrand::Rng) {
        let model = CounterModel::of(&self.listing.target);
        let slots = SCALARS + self.dispatch.kernel.descriptor.allocation().vectors();
        self.boards = (0..waves).map(|_| Scoreboard::new(model, slots)).collect();
        self.barriers = Barriers::new(waves as u32);
        self.lds = Lds::new(self.dispatch.lds_bytes, random);
    }

    /// A wave that can run, or `None` once all have ended.
    fn pick(
        &mut self,
        waves: &mut [Wave],
        group: [u32; 3],
        random: &mut fastrand::Rng,
    ) -> Result<Option<usize>> {
        let first = random.usize(..waves.len());
        for index in (first..waves.len()).chain(0..first) {
            let wave = &mut waves[index];
            if let State::Waiting(number, _) = wave.state
                && self.barriers.get(number).pass(index)
            {
                wave.state = State::Running;
            }
            if wave.state == State::Running {
                return Ok(Some(index));
            }
        }
        self.deadlock(waves, group).map_or(Ok(None), Err)
    }

    fn take_turn(
        &mut self,
        code: &mut Code,
        wave: &mut Wave,
        length: u64,
        mut trace: Option<&mut Trace>,
    ) -> Result<()> {
        let limit = self.dispatch.launch.max_steps;
        if self.steps >= limit {
            fail!(StepLimit, "the kernel has not ended after {limit} steps");
        }
        let end = self.steps.saturating_add(length).min(limit);
        while self.steps < end && wave.state == State::Running {
            let (place, step) = (wave.pc, code.step(wave)?);
            self.execute(wave, step)?;
            self.steps += 1;
            self.statistics.counts[step.unit] += 1;
            if let Some(trace) = &mut trace {
                let allocation = self.dispatch.kernel.descriptor.allocation();
                trace.line(&self.listing, &allocation, wave, place, step)?;
            }
        }
        Ok(())
    }

    fn locate(&self, error: Error, wave: &Wave, [x, y, z]: [u32; 3]) -> Error {
        let (place, index) = (self.listing.quote(wave.pc), wave.index);
        error.note(format_args!("in {place}, wave {index} of workgroup {x},{y},{z}"))
    }

    /// What keeps these waves from ending, when none can run.
    fn deadlock(&mut self, waves: &[Wave], [x, y, z]: [u32; 3]) -> Option<Error> {
        let mut error = None;
        for wave in waves {
            let State::Waiting(number, place) = wave.state else { continue };
            let barrier = *self.barriers.get(number);
            let name = match number {
                WORKGROUP => "the workgroup's barrier".to_owned(),
                _ => format!("barrier {number}"),
            };
            let so_far = error.unwrap_or_else(|| {
                ErrorKind::Deadlock.error(format_args!(
                    "{name} cannot complete in workgroup {x},{y},{z}: it has {} of {} signals, \
                     and no wave can run",
                    barrier.signals, barrier.members
                ))
            });
            let (index, place) = (wave.index, self.listing.quote(place));
            error = Some(so_far.note(format_args!("wave {index} waits in {place}")));
        }
        error
    }
}
