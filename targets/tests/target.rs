//! Target ids, feature strings, triples and register budgets.

use gfxc_targets::{Processor, RegisterUse, Setting, Target, Workgroup};

fn target(id: &str) -> Target {
    id.parse().unwrap()
}

fn refusal(id: &str, features: &str) -> String {
    id.parse::<Target>().and_then(|target| target.with_features(features)).unwrap_err().to_string()
}

#[test]
fn target_ids_print_in_their_canonical_order() {
    for processor in Processor::all() {
        assert_eq!(target(processor.name()), Target::new(processor));
    }
    let both = target("gfx942:xnack-:sramecc+");
    assert_eq!((both.xnack_setting(), both.sramecc_setting()), (Setting::Off, Setting::On));
    assert_eq!(both.to_string(), "gfx942:sramecc+:xnack-");
    assert!(target("gfx942").xnack() && !both.xnack() && !target("gfx1100").xnack());
}

#[test]
fn bad_target_ids_say_why() {
    assert!(refusal("gfx492", "").ends_with("did you mean `gfx942`?"));
    assert!(refusal("GFX90A", "").ends_with("did you mean `gfx90a`?"));
    assert_eq!(refusal("", ""), "unknown processor ``");
    assert_eq!(refusal("gfx1100:xnack-", ""), "gfx1100 has no `xnack` mode");
    assert!(refusal("gfx942:xnack+:xnack+", "").contains("twice"));
    for id in ["gfx942:", "gfx942:xnack", "gfx1100:cumode+", "gfx942:é"] {
        assert!(refusal(id, "").starts_with("a target id cannot hold"), "{id}");
    }
}

#[test]
fn features_choose_modes_and_later_ones_win() {
    let with = |features| target("gfx1100").with_features(features).unwrap();
    assert!(with("").wave32() && with("").wgp_mode());
    assert!(with("+cumode, -wavefrontsize32").wave64() && with("cumode").cu_mode());
    assert!(with("+cumode,-cumode").wgp_mode());
    assert!(with("+wavefrontsize32,-wavefrontsize32,+wavefrontsize64,").wave64());
    assert_eq!(with("+dpp,-xnack,+from-a-later-llvm"), with(""));
    assert!(with("+wavefrontsize64").with_features("+wavefrontsize32").unwrap().wave32());
    let default = target("gfx1250");
    assert!(default.cu_mode() && !default.explicit_cu_mode());
    assert!(default.with_features("+cumode").unwrap().explicit_cu_mode());
}

#[test]
fn impossible_modes_are_errors() {
    assert_eq!(refusal("gfx900", "+wavefrontsize32"), "gfx900 cannot run waves of 32 lanes");
    assert_eq!(refusal("gfx1250", "+wavefrontsize64"), "gfx1250 cannot run waves of 64 lanes");
    assert_eq!(refusal("gfx908", "+tgsplit"), "gfx908 has no `tgsplit` mode");
    assert!(refusal("gfx1100", "+wavefrontsize32,+wavefrontsize64").starts_with("exactly one"));
    assert!(refusal("gfx1100", "+cumode +dpp").contains("is not a feature"));
    let misspelt = Target::check_feature_names("+dpp,+cumdoe").unwrap_err();
    assert!(misspelt.to_string().ends_with("did you mean `cumode`?"));
}

#[test]
fn triples_name_and_admit_processors() {
    let named = |triple| Processor::named_by_triple(triple).map(Processor::name);
    assert_eq!(named("amdgpu9.50-amd-amdhsa"), Some("gfx950"));
    assert_eq!(named("amdgpu9.0a-amd-amdhsa"), Some("gfx90a"));
    assert_eq!(named("amdgpu12.01-amd-amdhsa"), Some("gfx1201"));
    assert_eq!(named("amdgpu10.3-amd-amdhsa"), Some("gfx10-3-generic"));
    assert_eq!(named("amdgcn-amd-amdhsa"), None);
    let accepts = |triple| target("gfx1100").processor().accepts_triple(triple);
    for triple in
        ["amdgcn-amd-amdhsa", "amdgcn--", "amdgcn-amd-amdhsa-opencl", "amdgpu11-amd-amdhsa"]
    {
        assert!(accepts(triple), "{triple}");
    }
    for triple in
        ["amdgcn-amd-amdpal", "amdgpu11.01-amd-amdhsa", "amdgpu.7", "x86_64-linux-gnu", ""]
    {
        assert!(!accepts(triple), "{triple}");
    }
}

#[test]
fn a_budget_is_the_most_that_keeps_the_occupancy() {
    for target in Processor::all().map(Target::new) {
        let facts = target.facts();
        let special = RegisterUse { vcc: true, flat_scratch: true, ..RegisterUse::default() };
        let with_sgprs = |sgprs| target.waves_with_sgprs(sgprs + target.total_sgprs(&special));
        for waves in 1..=facts.max_waves_per_simd {
            let (vgprs, sgprs) = (target.vgpr_budget(waves), target.sgpr_budget(waves));
            assert!(target.waves_with_vgprs(vgprs) >= waves && with_sgprs(sgprs) >= waves);
            assert!(vgprs == facts.max_wave_vgprs || target.waves_with_vgprs(vgprs + 1) < waves);
            assert!(sgprs == facts.sgprs || with_sgprs(sgprs + 1) < waves);
        }
    }
}

#[test]
fn a_whole_workgroup_must_fit() {
    assert_eq!(target("gfx900").max_vgprs(1024), 64);
    assert_eq!(target("gfx900").max_vgprs(256), 256);
    assert_eq!(target("gfx942").max_vgprs(1024), 128);
    assert_eq!(target("gfx1030").max_vgprs(1024), 128);
    let workgroup = Workgroup { size: 256, lds_bytes: 20_000 };
    assert_eq!(target("gfx942").occupancy(&RegisterUse::default(), workgroup), 3);
}
