//! What a function's attributes and the options say about how to compile it.

use gfxc_ir::{CallingConvention, DenormalMode, Error, Function, Module, Result};
use gfxc_mc::object::{Denormals, FloatModes};
use gfxc_targets::{Switch, Target};

use crate::{Options, Warnings};

pub struct Properties {
    pub target: Target,
    pub modes: FloatModes,
    pub optimizes: bool,
    pub always_contracts: bool,
    pub max_workgroup_size: u32,
    pub required_workgroup_size: Option<[u32; 3]>,
    /// The waves that a SIMD should be able to hold.
    pub min_waves: u32,
    pub uniform_workgroups: bool,
    pub may_be_clustered: bool,
    /// The workgroups in each dimension of a cluster, if that is fixed and there are several.
    pub cluster_size: Option<[u32; 3]>,
    pub warnings: Warnings,
}

impl Properties {
    pub fn of(
        module: &Module,
        function: &Function,
        target: &Target,
        options: &Options,
    ) -> Result<Properties> {
        let fail = |message: String| Error::new(function.offset, message);
        if !matches!(
            function.convention,
            CallingConvention::Kernel
                | CallingConvention::C
                | CallingConvention::Fast
                | CallingConvention::Cold
        ) {
            return Err(fail(format!(
                "the calling convention `{}` is not supported",
                function.convention.keyword()
            )));
        }
        if function.variadic {
            return Err(fail("a variadic function is not supported".into()));
        }
        let text = |key| module.attribute_text(function, key);
        let is_on = |key| text(key).is_some_and(|value| value != "false");
        let target = target_of(module, function, target, options)?;
        let (max_workgroup_size, required_workgroup_size) =
            workgroup_sizes(module, function, &target)?;
        Ok(Properties {
            target,
            modes: FloatModes {
                f32_denormals: denormals(function, function.f32_denormals)?,
                f16_f64_denormals: denormals(function, function.denormals)?,
                ieee: text("amdgpu-ieee") != Some("false"),
                dx10_clamp: text("amdgpu-dx10-clamp") != Some("false"),
            },
            optimizes: options.optimize,
            always_contracts: options.contract,
            max_workgroup_size,
            required_workgroup_size,
            min_waves: min_waves(module, function)?,
            warnings: options.warnings.clone(),
            uniform_workgroups: is_on("uniform-work-group-size"),
            may_be_clustered: !matches!(text("amdgpu-cluster-dims"), Some("0,0,0" | "1,1,1")),
            cluster_size: text("amdgpu-cluster-dims")
                .filter(|_| target.facts().clusters)
                .and_then(fixed_cluster_size),
        })
    }
}

/// The command line wins over the function's own features.
fn target_of(
    module: &Module,
    function: &Function,
    target: &Target,
    options: &Options,
) -> Result<Target> {
    let at =
        |key| module.attribute(function, key).map_or(function.offset, |attribute| attribute.offset);
    let own = module.attribute_text(function, "target-features").unwrap_or("");
    let mut target = target
        .with_features(own)
        .map_err(|error| Error::new(at("target-features"), error.to_string()))?;
    if module.attribute_text(function, "amdgpu-tg-split").is_some_and(|value| value != "false") {
        target = target
            .with(Switch::Tgsplit, true)
            .map_err(|error| Error::new(at("amdgpu-tg-split"), error.to_string()))?;
    }
    target
        .with_features(options.features)
        .map_err(|error| Error::new(function.offset, error.to_string()))
}

fn denormals(function: &Function, modes: gfxc_ir::Denormals) -> Result<Denormals> {
    if !function.is_kernel() && [modes.input, modes.output].contains(&DenormalMode::Dynamic) {
        return Err(Error::new(
            function.offset,
            "a dynamic denormal mode is not supported outside a kernel",
        ));
    }
    // The hardware cannot flush to positive zero, and keeping denormals is always allowed.
    let flushes = |mode| mode == DenormalMode::PreserveSign;
    Ok(match (flushes(modes.input), flushes(modes.output)) {
        (true, true) => Denormals::Flush,
        (false, true) => Denormals::FlushResults,
        (true, false) => Denormals::FlushSources,
        (false, false) => Denormals::Keep,
    })
}

fn fixed_cluster_size(text: &str) -> Option<[u32; 3]> {
    /// How IR says that the launch decides.
    const VARIABLE: [u32; 3] = [1024; 3];
    let sizes: Vec<_> =
        text.split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>()?;
    sizes.try_into().ok().filter(|sizes| ![[0; 3], [1; 3], VARIABLE].contains(sizes))
}

fn min_waves(module: &Module, function: &Function) -> Result<u32> {
    const NAME: &str = "amdgpu-waves-per-eu";
    let Some(attribute) = module.attribute(function, NAME) else { return Ok(1) };
    let least = module.symbols[attribute.value].split(',').next().unwrap_or_default();
    let problem = || format!("`{NAME}` must be a number of waves, or two with a comma between");
    least.trim().parse().map_err(|_| Error::new(attribute.offset, problem()))
}

fn workgroup_sizes(
    module: &Module,
    function: &Function,
    target: &Target,
) -> Result<(u32, Option<[u32; 3]>)> {
    let limit = target.facts().max_workgroup_size;
    let invalid = |offset, what: &str| {
        Error::new(offset, format!("{what} must give from 1 to {limit} work-items"))
    };
    let mut most = limit;
    if let Some(attribute) = module.attribute(function, "amdgpu-flat-work-group-size") {
        let range = module.symbols[attribute.value].split_once(',');
        let highest = range.and_then(|(_, highest)| highest.trim().parse().ok());
        let highest = highest.filter(|highest| (1..=limit).contains(highest));
        most = highest.ok_or_else(|| invalid(attribute.offset, "`amdgpu-flat-work-group-size`"))?;
    }
    let Some(required) = module.reqd_work_group_size(function) else { return Ok((most, None)) };
    let total = required.iter().try_fold(1u64, |total, &size| total.checked_mul(size));
    let total = total.filter(|total| (1..=limit.into()).contains(total));
    let total = total.ok_or_else(|| invalid(function.offset, "`reqd_work_group_size`"))?;
    Ok((total as u32, Some(required.map(|size| size as u32))))
}
