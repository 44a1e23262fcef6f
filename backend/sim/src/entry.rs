//! Starts a wave: puts in its registers what its kernel's descriptor asks for, and junk elsewhere.

use gfxc_mc::Reg;
use gfxc_targets::isa::RegisterFile;
use gfxc_targets::{Arrival, DescriptorValue, EntryValue, KernelInput, LaunchSetting};

use crate::bits::{insert, ones};
use crate::dispatch::Dispatch;
use crate::error::{Result, fail};
use crate::memory::{PRIVATE_APERTURE, Resource, SCRATCH_ADDRESS, SHARED_APERTURE, Scratch};
use crate::object::{Allocation, Descriptor};
use crate::wave::{EXEC, FLAT_SCRATCH, Mode, Wave, special};

/// What each work-item gets besides, when its kernel does not know how deep its stack goes.
const DYNAMIC_STACK_BYTES: u32 = 64 * 1024;

/// Something that arrives in registers.
#[derive(Clone, Copy)]
enum Input {
    Described(&'static KernelInput),
    ScratchSize,
    /// This dword of the arguments.
    Preloaded(usize),
    WorkgroupInfo,
}

/// What is the same for every wave of a dispatch.
pub(crate) struct Entry<'a> {
    dispatch: &'a Dispatch<'a>,
    allocation: Allocation,
    mode: Mode,
    pc: u64,
    scratch_bytes: u32,
    inputs: Vec<(Input, Reg)>,
}

impl<'a> Entry<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>) -> Result<Entry<'a>> {
        let descriptor = &dispatch.kernel.descriptor;
        let (target, facts) = (descriptor.target, descriptor.target.facts());
        let dynamic = descriptor.get(DescriptorValue::UsesDynamicStack) * DYNAMIC_STACK_BYTES;
        let scratch_bytes = match descriptor.get(DescriptorValue::UsesScratch) {
            0 => 0,
            _ => descriptor.get(DescriptorValue::ScratchBytes) + dynamic,
        };
        let preloads = descriptor.get(DescriptorValue::PreloadedDwords) != 0;
        let skipped = if preloads { facts.preload_entry_offset } else { 0 };
        Ok(Entry {
            dispatch,
            allocation: descriptor.allocation(),
            mode: Mode::new(facts, descriptor.mode())?,
            pc: descriptor.entry().wrapping_add(skipped.into()),
            scratch_bytes: scratch_bytes.min(target.max_scratch_bytes()),
            inputs: place_inputs(descriptor, dispatch.kernel.signature.cluster.is_some())?,
        })
    }

    fn work_items(&self) -> u32 {
        self.dispatch.launch.block.iter().product()
    }

    /// The waves in a workgroup.
    pub fn waves(&self) -> usize {
        self.work_items().div_ceil(self.dispatch.kernel.descriptor.target.wave_size()) as usize
    }

    pub fn start(&self, group: [u32; 3], index: usize, junk: &mut fastrand::Rng) -> Result<Wave> {
        let target = self.dispatch.kernel.descriptor.target;
        let lanes = target.wave_size();
        let scratch = Scratch::new(index, lanes, self.scratch_bytes, junk.fork());
        let mut wave = Wave::new(index, lanes as usize, self.allocation, scratch, junk);
        (wave.pc, wave.mode) = (self.pc, self.mode);
        let live = (self.work_items() - index as u32 * lanes).min(lanes);
        wave.set_pair(EXEC, ones(live));
        if target.facts().architected_scratch {
            wave.set_pair(FLAT_SCRATCH, wave.scratch.address());
        }
        let own_aperture = PRIVATE_APERTURE + ((index as u64) << 32);
        for (file, value) in [
            (RegisterFile::SharedBase, SHARED_APERTURE),
            (RegisterFile::SharedLimit, SHARED_APERTURE | ones(32)),
            (RegisterFile::PrivateBase, PRIVATE_APERTURE),
            (RegisterFile::PrivateLimit, PRIVATE_APERTURE | ones(32)),
            (RegisterFile::FlatScratchBaseLo, own_aperture),
            (RegisterFile::FlatScratchBaseHi, own_aperture >> 32),
        ] {
            wave.set_pair(special(file), value);
        }

        for (position, &(input, reg)) in self.inputs.iter().enumerate() {
            // LLVM asks for inputs that the code never reads, and does not count their registers.
            let Ok(start) =
                (Allocation { sgprs: target.facts().sgprs, ..self.allocation }).locate(reg)
            else {
                continue;
            };
            // The other bits of a register that values share are zero.
            let is_first = self.inputs[..position].iter().all(|earlier| earlier.1 != reg);
            let merge = |old: u32, value: u128| match input {
                Input::Described(row) => {
                    insert(if is_first { 0 } else { old }, row.low, row.width, value as u32)
                }
                _ => value as u32,
            };
            if reg.is_vector() {
                for lane in 0..live as usize {
                    let value = self.value(input, group, &wave, lane);
                    wave.set_lane(start, lane, merge(wave.lane(start, lane), value));
                }
            } else {
                let value = self.value(input, group, &wave, 0);
                for (dword, old) in
                    wave.scalars[start..][..reg.dwords.into()].iter_mut().enumerate()
                {
                    *old = merge(*old, value >> (32 * dword));
                }
            }
        }
        Ok(wave)
    }

    fn value(&self, input: Input, group: [u32; 3], wave: &Wave, lane: usize) -> u128 {
        let dispatch = self.dispatch;
        match input {
            Input::Described(row) => self.described(row.value, group, wave, lane),
            Input::ScratchSize => self.scratch_bytes.next_multiple_of(4).into(),
            Input::Preloaded(dword) => {
                let dwords = dispatch.kernarg.as_chunks().0;
                dwords.get(dword).map_or(0, |&bytes| u32::from_le_bytes(bytes)).into()
            }
            Input::WorkgroupInfo => {
                let bit = dispatch.kernel.descriptor.target.facts().workgroup_info_wave_bit;
                let number = if bit == 0 { 0 } else { (wave.index as u128) << bit };
                u128::from(wave.index == 0) << 31 | number | self.waves() as u128
            }
        }
    }

    fn described(&self, value: EntryValue, group: [u32; 3], wave: &Wave, lane: usize) -> u128 {
        use EntryValue::*;
        let dispatch = self.dispatch;
        let cluster = dispatch.kernel.signature.cluster.unwrap_or([1; 3]);
        let [width, height, _] = dispatch.launch.block;
        let item = (wave.index * wave.lanes + lane) as u32;
        let axis = |first: EntryValue| value as usize - first as usize;
        match value {
            ScratchDescriptor => {
                Resource::for_scratch(&dispatch.kernel.descriptor.target, SCRATCH_ADDRESS)
            }
            DispatchPtr => dispatch.packet_address.into(),
            QueuePtr => dispatch.queue_address.into(),
            KernargPtr => dispatch.kernarg_address.into(),
            DispatchId => 0,
            FlatScratchBase => SCRATCH_ADDRESS.into(),
            ScratchWaveOffset => (wave.scratch.address() - SCRATCH_ADDRESS).into(),
            WorkitemIdX => (item % width).into(),
            WorkitemIdY => (item / width % height).into(),
            WorkitemIdZ => (item / width / height).into(),
            WaveId => wave.index as u128,
            WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ => {
                (group[axis(WorkgroupIdX)] / cluster[axis(WorkgroupIdX)]).into()
            }
            ClusterPositionX | ClusterPositionY | ClusterPositionZ => {
                (group[axis(ClusterPositionX)] % cluster[axis(ClusterPositionX)]).into()
            }
            ClusterMaxX | ClusterMaxY | ClusterMaxZ => (cluster[axis(ClusterMaxX)] - 1).into(),
        }
    }
}

/// Finds the register of everything that the descriptor asks for.
fn place_inputs(descriptor: &Descriptor, in_cluster: bool) -> Result<Vec<(Input, Reg)>> {
    use EntryValue::*;
    let facts = descriptor.target.facts();
    let arrives = |value| match value {
        ClusterPositionX | ClusterPositionY | ClusterPositionZ => in_cluster,
        ClusterMaxX | ClusterMaxY | ClusterMaxZ => in_cluster,
        _ => descriptor.asks_for(value),
    };
    let mut rows: Vec<_> = facts.kernel_inputs.iter().filter(|row| arrives(row.value)).collect();
    rows.sort_by_key(|row| row.value as usize);
    let described = |arrival| {
        let rows = rows.iter().filter(move |row| row.arrival == arrival);
        rows.map(|&row| (Input::Described(row), row.dwords))
    };
    let optional = |setting, input| (descriptor.setting(setting) != 0).then_some((input, 1));

    let first = descriptor.setting(LaunchSetting::PreloadOffset) as usize;
    let preloaded = first..first + descriptor.get(DescriptorValue::PreloadedDwords) as usize;
    let mut user: Vec<_> = described(Arrival::UserSgpr).collect();
    user.extend(optional(LaunchSetting::ScratchSize, Input::ScratchSize));
    user.extend(preloaded.map(|dword| (Input::Preloaded(dword), 1)));
    let needed: u32 = user.iter().map(|input| input.1).sum();
    let counted = descriptor.get(DescriptorValue::UserSgprCount);
    if needed > counted {
        fail!(Object, "the kernel descriptor asks for {needed} user SGPRs, but counts {counted}");
    }

    let mut system: Vec<_> = described(Arrival::SystemSgpr).collect();
    if let Some(info) = optional(LaunchSetting::WorkgroupInfo, Input::WorkgroupInfo) {
        system.insert(system.len() - usize::from(arrives(ScratchWaveOffset)), info);
    }

    let mut inputs = Vec::new();
    for (mut next, packed) in [(0, user), (counted, system)] {
        for (input, dwords) in packed {
            inputs.push((input, Reg::sgpr(next as u16, dwords as u8)));
            next += dwords;
        }
    }
    for &row in &rows {
        let file = match row.arrival {
            Arrival::UserSgpr | Arrival::SystemSgpr => continue,
            Arrival::Sgpr => RegisterFile::Sgpr,
            Arrival::Vgpr => RegisterFile::Vgpr,
            Arrival::Ttmp => RegisterFile::Ttmp,
        };
        inputs.push((Input::Described(row), Reg::new(file, row.index as u16, row.dwords as u8)));
    }
    Ok(inputs)
}
