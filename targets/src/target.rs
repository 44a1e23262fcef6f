//! A processor with its modes, as target ids and feature strings spell them.

use std::fmt;
use std::str::FromStr;

use crate::{Facts, KNOWN_LLVM_FEATURES, Processor, Switch};

/// Which runtime settings code is built for. The values are those of the ELF header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Unsupported = 0,
    Any = 1,
    Off = 2,
    On = 3,
}

/// A processor and the modes that it runs in. It parses from, and displays as, a target id such as
/// `gfx942:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    processor: Processor,
    wave_size: u8,
    explicit_cu_mode: bool,
    tgsplit: bool,
    xnack: Setting,
    sramecc: Setting,
}

/// What is wrong with a processor's name, a target id or a feature string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetError(pub(crate) String);

type Result<T> = std::result::Result<T, TargetError>;

impl Target {
    /// A processor in its default modes.
    pub fn new(processor: Processor) -> Target {
        let facts = processor.facts();
        let any_if = |supported| if supported { Setting::Any } else { Setting::Unsupported };
        Target {
            processor,
            wave_size: facts.wave_sizes[0] as u8,
            explicit_cu_mode: false,
            tgsplit: false,
            xnack: any_if(facts.supports_xnack),
            sramecc: any_if(facts.supports_sramecc),
        }
    }

    /// Applies a list such as `+cumode,-xnack`, in which later items win. Names that are not modes
    /// change nothing, whatever they are: a processor's instructions come from its description.
    pub fn with_features(mut self, features: &str) -> Result<Target> {
        let mut choices = [None; Switch::ALL.len()];
        for item in feature_items(features) {
            let (name, on) = item?;
            if let Some(switch) = self.switch_named(name) {
                choices[switch as usize] = Some(on);
            }
        }
        let wave32 = choices[Switch::Wave32 as usize];
        if wave32.is_some() && wave32 == choices[Switch::Wave64 as usize] {
            let (a, b) = (self.switch_name(Switch::Wave32), self.switch_name(Switch::Wave64));
            return Err(TargetError(format!("exactly one of `{a}` and `{b}` must be on")));
        }
        for (switch, choice) in Switch::ALL.into_iter().zip(choices) {
            if let Some(on) = choice {
                self = self.with(switch, on)?;
            }
        }
        Ok(self)
    }

    /// Refuses a name that LLVM does not know either. This is for lists that a person typed; those
    /// in IR may come from a newer LLVM.
    pub fn check_feature_names(features: &str) -> Result<()> {
        let known = || KNOWN_LLVM_FEATURES.split(' ');
        feature_items(features).try_for_each(|item| match item? {
            (name, _) if known().any(|feature| feature == name) => Ok(()),
            (name, _) => {
                Err(TargetError(format!("unknown feature `{name}`{}", did_you_mean(name, known()))))
            }
        })
    }

    /// Turning off what a processor lacks changes nothing; turning it on is an error.
    pub fn with(mut self, switch: Switch, on: bool) -> Result<Target> {
        let setting = |old| match (old, on) {
            (Setting::Unsupported, _) => old,
            (_, true) => Setting::On,
            (_, false) => Setting::Off,
        };
        match switch {
            Switch::Wave32 | Switch::Wave64 => {
                self.wave_size = if (switch == Switch::Wave32) == on { 32 } else { 64 };
            }
            Switch::CuMode => self.explicit_cu_mode = on,
            Switch::Tgsplit => self.tgsplit = on,
            Switch::Xnack => self.xnack = setting(self.xnack),
            Switch::Sramecc => self.sramecc = setting(self.sramecc),
        }
        if !self.facts().wave_sizes.contains(&self.wave_size()) {
            let (processor, lanes) = (self.processor, self.wave_size);
            return Err(TargetError(format!("{processor} cannot run waves of {lanes} lanes")));
        }
        if on && !self.supports(switch) { Err(self.lacks(switch)) } else { Ok(self) }
    }

    pub fn supports(&self, switch: Switch) -> bool {
        let facts = self.facts();
        match switch {
            Switch::Wave32 => facts.wave_sizes.contains(&32),
            Switch::Wave64 => facts.wave_sizes.contains(&64),
            Switch::CuMode => true,
            Switch::Tgsplit => facts.supports_tgsplit,
            Switch::Xnack => facts.supports_xnack,
            Switch::Sramecc => facts.supports_sramecc,
        }
    }

    /// How feature strings spell a switch.
    pub fn switch_name(&self, switch: Switch) -> &'static str {
        let row = self.facts().switch_names.iter().find(|row| row.switch == switch);
        row.map_or(switch.name(), |row| row.feature)
    }

    fn switch_named(&self, name: &str) -> Option<Switch> {
        self.facts().switch_names.iter().find(|row| row.feature == name).map(|row| row.switch)
    }

    fn lacks(&self, switch: Switch) -> TargetError {
        TargetError(format!("{} has no `{}` mode", self.processor, self.switch_name(switch)))
    }

    #[inline]
    pub fn processor(&self) -> Processor {
        self.processor
    }

    #[inline]
    pub fn facts(&self) -> &'static Facts {
        self.processor.facts()
    }

    #[inline]
    pub fn wave_size(&self) -> u32 {
        self.wave_size.into()
    }

    /// SGPRs in a mask with one bit for each lane.
    #[inline]
    pub fn lane_mask_dwords(&self) -> u32 {
        self.wave_size() / 32
    }

    #[inline]
    pub fn wave32(&self) -> bool {
        self.wave_size == 32
    }

    #[inline]
    pub fn wave64(&self) -> bool {
        self.wave_size == 64
    }

    /// Whether a workgroup can spread over both compute units of a workgroup processor.
    #[inline]
    pub fn wgp_mode(&self) -> bool {
        self.facts().supports_wgp_mode && !self.explicit_cu_mode
    }

    #[inline]
    pub fn cu_mode(&self) -> bool {
        !self.wgp_mode()
    }

    /// Whether CU mode was asked for, and is not just the default.
    #[inline]
    pub fn explicit_cu_mode(&self) -> bool {
        self.explicit_cu_mode
    }

    #[inline]
    pub fn tgsplit(&self) -> bool {
        self.tgsplit
    }

    /// Whether memory accesses may be replayed: xnack is on, or could be.
    #[inline]
    pub fn xnack(&self) -> bool {
        matches!(self.xnack, Setting::Any | Setting::On)
    }

    pub fn xnack_setting(&self) -> Setting {
        self.xnack
    }

    pub fn sramecc_setting(&self) -> Setting {
        self.sramecc
    }

    /// The switches that a target id can hold, in its order.
    pub fn settings(&self) -> [(Switch, Setting); 2] {
        [(Switch::Sramecc, self.sramecc), (Switch::Xnack, self.xnack)]
    }
}

/// Each name in a feature string, and whether it is turned on. As in LLVM, no sign means `+`.
fn feature_items(features: &str) -> impl Iterator<Item = Result<(&str, bool)>> {
    features.split(',').map(str::trim).filter(|item| !item.is_empty()).map(|item| {
        let name = item.strip_prefix(['+', '-']).unwrap_or(item);
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.bytes().all(plain) {
            return Err(TargetError(format!(
                "`{item}` is not a feature: write `+name` or `-name`"
            )));
        }
        Ok((name, !item.starts_with('-')))
    })
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Target> {
        let mut parts = id.split(':');
        let mut target = Target::new(Processor::named(parts.next().unwrap_or(id))?);
        for part in parts {
            let switch = part.strip_suffix(['+', '-']).and_then(|name| target.switch_named(name));
            match target.settings().into_iter().find(|setting| Some(setting.0) == switch) {
                Some((switch, Setting::Any)) => {
                    target = target.with(switch, part.ends_with('+'))?
                }
                Some((switch, Setting::Unsupported)) => return Err(target.lacks(switch)),
                Some((switch, _)) => {
                    let name = target.switch_name(switch);
                    return Err(TargetError(format!("`{id}` sets `{name}` twice")));
                }
                None => {
                    let [a, b] = target.settings().map(|(switch, _)| target.switch_name(switch));
                    return Err(TargetError(format!(
                        "a target id cannot hold `{part}`, only `{a}` or `{b}` followed by + or -"
                    )));
                }
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.processor.name())?;
        self.settings().into_iter().try_for_each(|(switch, setting)| match setting {
            Setting::On => write!(f, ":{}+", self.switch_name(switch)),
            Setting::Off => write!(f, ":{}-", self.switch_name(switch)),
            Setting::Any | Setting::Unsupported => Ok(()),
        })
    }
}

/// The end of a message that offers the closest of `candidates`; empty if none is close.
pub(crate) fn did_you_mean<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    const MOST_EDITS: usize = 2;
    let name = name.to_lowercase();
    let shared_start =
        |other: &str| name.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    candidates
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= MOST_EDITS)
        .map(|candidate| (strsim::osa_distance(&name, candidate), candidate))
        .filter(|&(edits, _)| edits <= MOST_EDITS)
        .min_by_key(|&(edits, candidate)| (edits, std::cmp::Reverse(shared_start(candidate))))
        .map_or(String::new(), |(_, candidate)| format!("; did you mean `{candidate}`?"))
}

impl fmt::Display for TargetError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TargetError {}
