//! Does a runtime's work for one launch: checks its sizes, lays out the arguments and the dispatch
//! packet, and runs the workgroups one after another.

use gfxc_targets::DescriptorValue;

use crate::code::{Code, Listing};
use crate::error::{Result, fail};
use crate::execute::Machine;
use crate::memory::{Global, IMAGE_ADDRESS, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::object::{CodeObject, Kernel, Parameter};
use crate::trace::Trace;
use crate::{Argument, Launch, Statistics};

/// Runtimes hand out arguments in blocks of this size, and compilers load past their end.
const KERNARG_GRANULE: u32 = 64;
const AXES: [&str; 3] = ["x", "y", "z"];

/// A launch that has been checked and laid out.
pub(crate) struct Dispatch<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    /// The kernel's own, the dynamic part, and that of the arguments.
    pub lds_bytes: u32,
    pub kernarg: Vec<u8>,
    pub kernarg_address: u64,
    pub packet_address: u64,
    pub queue_address: u64,
}

pub(crate) fn run(
    object: &CodeObject,
    kernel: &Kernel,
    launch: &Launch,
    arguments: &mut [Argument],
    trace: Option<Trace>,
) -> Result<Statistics> {
    let waves = count_waves(kernel, launch)?;
    if let Some(Trace { wave, .. }) = trace.as_ref().filter(|trace| trace.wave >= waves) {
        fail!(Launch, "there is no wave {wave} to trace: the launch has {waves}, counted from 0");
    }
    let writable = object.segments.iter().filter(|segment| segment.writable);
    let mut global = Global::new(object.image.clone(), writable.map(|s| s.range.clone()).collect());
    let mut addresses = Vec::new();
    let outcome = lend_buffers(arguments, &mut global, &mut addresses).and_then(|()| {
        let dispatch = Dispatch::new(kernel, launch, arguments, &addresses, &mut global)?;
        let listing = Listing { object, target: kernel.descriptor.target };
        let mut code = Code::new(listing, kernel.descriptor.allocation());
        Machine::new(listing, &dispatch, &mut global).run_grid(&mut code, trace)
    });
    for (argument, address) in arguments.iter_mut().zip(addresses) {
        if let Argument::Buffer(bytes) = argument {
            *bytes = global.release(address);
        }
    }
    outcome
}

/// Moves the buffers into global memory, and gives each argument an address: zero if it has none.
fn lend_buffers(
    arguments: &mut [Argument],
    global: &mut Global,
    addresses: &mut Vec<u64>,
) -> Result<()> {
    for (number, argument) in (1..).zip(arguments) {
        addresses.push(match argument {
            Argument::Buffer(bytes) => {
                global.allocate(format!("argument {number}"), bytes, true)?
            }
            _ => 0,
        });
    }
    Ok(())
}

/// The waves in the grid, if the kernel and the processor allow its shape.
fn count_waves(kernel: &Kernel, launch: &Launch) -> Result<u64> {
    let (signature, target) = (&kernel.signature, kernel.descriptor.target);
    let name = &signature.name;
    for ((axis, groups), size) in AXES.iter().zip(launch.grid).zip(launch.block) {
        if groups.checked_mul(size).is_none_or(|items| items == 0) {
            fail!(Launch, "the grid must hold from 1 to {} work-items in {axis}", u32::MAX);
        }
    }
    let product = |sizes: [u32; 3]| sizes.into_iter().map(u128::from).product::<u128>();
    let limit = signature.max_workgroup_size.min(target.facts().max_workgroup_size);
    let size = product(launch.block);
    if size > limit.into() {
        fail!(Launch, "a workgroup of `{name}` holds at most {limit} work-items, not {size}");
    }
    if let Some([x, y, z]) = signature.required_block.filter(|&block| block != launch.block) {
        fail!(Launch, "`{name}` was compiled for workgroups of {x},{y},{z} only");
    }
    if let Some(cluster @ [x, y, z]) = signature.cluster
        && cluster.iter().zip(launch.grid).any(|(&size, groups)| !groups.is_multiple_of(size))
    {
        fail!(Launch, "the grid of `{name}` must be made of clusters of {x},{y},{z} workgroups");
    }
    let waves = product(launch.grid) * size.div_ceil(target.wave_size().into());
    if waves > launch.max_steps.into() {
        fail!(StepLimit, "{waves} waves cannot end within the limit of {} steps", launch.max_steps);
    }
    Ok(waves as u64)
}

/// Writes the low bytes of `value` over `field`, and zeros after its eighth.
fn put(field: &mut [u8], value: u64) {
    let bytes = value.to_le_bytes().into_iter().chain(std::iter::repeat(0));
    field.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
}

impl<'a> Dispatch<'a> {
    fn new(
        kernel: &'a Kernel,
        launch: &'a Launch,
        arguments: &[Argument],
        addresses: &[u64],
        global: &mut Global,
    ) -> Result<Dispatch<'a>> {
        let size = kernel
            .signature
            .kernarg_bytes
            .max(kernel.descriptor.get(DescriptorValue::KernargBytes));
        let mut kernarg = vec![0; size.next_multiple_of(KERNARG_GRANULE) as usize];
        fastrand::Rng::with_seed(!launch.seed).fill(&mut kernarg);
        let mut dispatch = Dispatch {
            kernel,
            launch,
            lds_bytes: kernel.descriptor.get(DescriptorValue::LdsBytes),
            kernarg,
            kernarg_address: 0,
            packet_address: 0,
            queue_address: global.allocate("the queue".into(), &mut queue(), false)?,
        };
        dispatch.reserve_lds(launch.lds, 1)?;
        dispatch.put_explicit(arguments, addresses)?;
        for parameter in kernel.signature.parameters.iter().filter(|each| each.is_hidden()) {
            let value = dispatch.hidden(&parameter.kind);
            put(dispatch.field(parameter), value);
        }
        dispatch.kernarg_address = global.allocate(
            "the kernel's arguments".into(),
            &mut dispatch.kernarg.clone(),
            false,
        )?;
        dispatch.packet_address =
            global.allocate("the dispatch packet".into(), &mut dispatch.packet(), false)?;
        Ok(dispatch)
    }

    fn field(&mut self, parameter: &Parameter) -> &mut [u8] {
        &mut self.kernarg[parameter.offset as usize..][..parameter.size as usize]
    }

    /// Adds to the workgroup's LDS, and returns the address of the addition.
    fn reserve_lds(&mut self, bytes: u32, alignment: u32) -> Result<u64> {
        let start = u64::from(self.lds_bytes).next_multiple_of(alignment.into());
        let (end, facts) = (start + u64::from(bytes), self.kernel.descriptor.target.facts());
        if end > facts.lds_bytes.into() {
            fail!(
                Launch,
                "{end} bytes of LDS are needed, and {} has {}",
                facts.name,
                facts.lds_bytes
            );
        }
        self.lds_bytes = end as u32;
        Ok(start)
    }

    fn put_explicit(&mut self, arguments: &[Argument], addresses: &[u64]) -> Result<()> {
        let signature = &self.kernel.signature;
        let parameters = || signature.parameters.iter().filter(|each| !each.is_hidden());
        let (name, wanted, given) = (&signature.name, parameters().count(), arguments.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            fail!(Launch, "`{name}` takes {wanted} argument{plural}, not {given}");
        }
        for (index, (parameter, argument)) in parameters().zip(arguments).enumerate() {
            let size = parameter.size as usize;
            let given = match argument {
                Argument::Value(bytes) if bytes.len() == size => {
                    self.field(parameter).copy_from_slice(bytes);
                    continue;
                }
                Argument::Buffer(_) if size == size_of::<u64>() => {
                    put(self.field(parameter), addresses[index]);
                    continue;
                }
                Argument::Lds(bytes) if parameter.points_to_lds() => {
                    let address = self.reserve_lds(*bytes, parameter.pointee_alignment)?;
                    put(self.field(parameter), address);
                    continue;
                }
                Argument::Value(bytes) => format!("a value of {} bytes", bytes.len()),
                Argument::Buffer(_) => "a buffer".to_owned(),
                Argument::Lds(_) => "LDS".to_owned(),
            };
            let wanted = match &*parameter.kind {
                "global_buffer" => "a buffer".to_owned(),
                _ if parameter.points_to_lds() => "LDS".to_owned(),
                _ => format!("a value of {size} bytes"),
            };
            fail!(Launch, "argument {} of `{name}` must be {wanted}, not {given}", index + 1);
        }
        Ok(())
    }

    /// The services behind the other hidden arguments, such as `printf`, are absent: they are null.
    fn hidden(&self, kind: &str) -> u64 {
        let kind = kind.trim_start_matches("hidden_");
        let (stem, axis) = kind.rsplit_once('_').unwrap_or((kind, ""));
        let own_lds = self.kernel.descriptor.get(DescriptorValue::LdsBytes);
        match (kind, stem, AXES.iter().position(|&name| name == axis)) {
            (_, "block_count", Some(axis)) => self.launch.grid[axis].into(),
            (_, "group_size", Some(axis)) => self.launch.block[axis].into(),
            ("grid_dims", ..) => self.dimensions(),
            ("dynamic_lds_size", ..) => (self.lds_bytes - own_lds).into(),
            ("queue_ptr", ..) => self.queue_address,
            ("shared_base", ..) => SHARED_APERTURE >> 32,
            ("private_base", ..) => PRIVATE_APERTURE >> 32,
            _ => 0,
        }
    }

    fn work_items(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.launch.grid[axis] * self.launch.block[axis])
    }

    fn dimensions(&self) -> u64 {
        self.work_items().iter().rposition(|&count| count > 1).unwrap_or(0) as u64 + 1
    }

    /// The HSA kernel dispatch packet.
    fn packet(&self) -> Vec<u8> {
        const KERNEL_DISPATCH: u64 = 2;
        let descriptor = &self.kernel.descriptor;
        let mut fields = vec![(2, KERNEL_DISPATCH), (2, self.dimensions())];
        fields.extend(self.launch.block.map(|size| (2, size.into())));
        fields.push((2, 0));
        fields.extend(self.work_items().map(|count| (4, count.into())));
        fields.extend([
            (4, descriptor.get(DescriptorValue::ScratchBytes).into()),
            (4, self.lds_bytes.into()),
            (8, IMAGE_ADDRESS + descriptor.place),
            (8, self.kernarg_address),
            (8, 0),
            (8, 0),
        ]);
        let bytes = |(size, value): (usize, u64)| value.to_le_bytes().into_iter().take(size);
        fields.into_iter().flat_map(bytes).collect()
    }
}

/// The runtime's queue, from which kernels read nothing but the apertures.
fn queue() -> Vec<u8> {
    let mut queue = vec![0; 256];
    put(&mut queue[0x40..0x44], SHARED_APERTURE >> 32);
    put(&mut queue[0x44..0x48], PRIVATE_APERTURE >> 32);
    queue
}
