//! Decides what to compile for, from the options and from what the IR says of itself.

use gfxc_ir::{Attribute, Function, Module};
use gfxc_targets::{Processor, Target};

use crate::{Error, ErrorKind, Options};

/// The target that the options alone name. Faults in them are found here, before any IR is read.
pub(crate) fn requested(options: &Options) -> Result<Option<Target>, Error> {
    Target::check_feature_names(&options.features).map_err(bad_options)?;
    let named = options.processor.as_deref().map(str::parse::<Target>);
    let target = named.transpose().map_err(bad_options)?;
    if let Some(triple) = &options.triple {
        check_triple(triple, target.map(|target| target.processor())).map_err(bad_options)?;
    }
    target.map(|target| with_option_features(target, options)).transpose()
}

pub(crate) fn resolve(
    requested: Option<Target>,
    options: &Options,
    module: &Module,
    source: &[u8],
) -> Result<Target, Error> {
    let at = |offset, message: String| Error::at(source, &gfxc_ir::Error::new(offset, message));
    let triple = module.triple.map(|(triple, offset)| (&module.symbols[triple], offset));
    let triple = triple.filter(|(triple, _)| !triple.is_empty());
    if let Some((triple, offset)) = triple {
        check_triple(triple, None).map_err(|message| at(offset, message))?;
    }

    let mut processor = requested.map(|target| target.processor());
    let named = gfxc_ir::module_processor(module);
    if let Some((function, attribute)) =
        named.or_else(|| only_named(module).filter(|_| processor.is_none()))
        && let name = &module.symbols[attribute.value]
        && !matches!(name, "" | "generic")
    {
        let own =
            Processor::named(name).map_err(|error| at(attribute.offset, error.to_string()))?;
        if let Some(other) = processor.replace(own).filter(|&other| other != own) {
            let function = &module.symbols[function.name];
            return Err(at(
                attribute.offset,
                format!("`{function}` is for {own}, but the processor is {other}"),
            ));
        }
    }

    let mut triples = options.triple.as_deref().into_iter().chain(triple.map(|found| found.0));
    let processor = processor
        .or_else(|| triples.find_map(Processor::named_by_triple))
        .ok_or_else(|| bad_options("the IR names no processor, so one must be given (`--mcpu`)"))?;
    if let Some((triple, offset)) = triple {
        check_triple(triple, Some(processor)).map_err(|message| at(offset, message))?;
    }
    if let Some(triple) = &options.triple {
        check_triple(triple, Some(processor)).map_err(bad_options)?;
    }
    requested.map_or_else(|| with_option_features(Target::new(processor), options), Ok)
}

/// The processor that some kernels name, if no kernel names another.
fn only_named(module: &Module) -> Option<(&Function, &Attribute)> {
    let kernels = module.functions.iter().filter(|function| function.is_kernel());
    let mut named =
        kernels.filter_map(|kernel| Some((kernel, module.attribute(kernel, "target-cpu")?)));
    named.next().filter(|first| named.all(|other| other.1.value == first.1.value))
}

fn with_option_features(target: Target, options: &Options) -> Result<Target, Error> {
    target.with_features(&options.features).map_err(bad_options)
}

/// The triple must suit `processor`, or some processor if that is not known yet.
fn check_triple(triple: &str, processor: Option<Processor>) -> Result<(), String> {
    if processor.is_some_and(|processor| processor.accepts_triple(triple)) {
        return Ok(());
    }
    match (processor, Processor::all().any(|any| any.accepts_triple(triple))) {
        (None, true) => Ok(()),
        (Some(processor), true) => Err(format!("the triple `{triple}` is not for {processor}")),
        (_, false) => {
            let usual = Processor::all().next().map_or("", |any| any.facts().triple);
            Err(format!("the triple `{triple}` is not supported; gfxc compiles for `{usual}`"))
        }
    }
}

fn bad_options(message: impl ToString) -> Error {
    Error::new(ErrorKind::Options, message)
}
