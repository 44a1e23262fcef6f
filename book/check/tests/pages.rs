//! Every block of every page is marked so that some test runs it, and what can be checked here is right.

use std::fs;

use gfxc_book::{Block, Page, TUTORIAL, assert_none, checkout, files, links};

/// Why no test would run the block, if none would.
fn fault(page: &Page, index: usize, block: &Block) -> Option<String> {
    let key = block.marking.split('=').next().unwrap_or("");
    match (block.language.as_str(), key) {
        ("text", "") | ("llvm" | "asm", "mcpu") | ("tdl", "" | "error") => None,
        ("rust", "") if page.path == "book/src/library.md" => None,
        ("console", "") => {
            let is_run = |program: &str| {
                ["gfxc", "tdl", "cat", "grep"].contains(&program)
                    || program == "cargo" && page.path == TUTORIAL
            };
            let stray = block.steps().into_iter().find(|step| !is_run(step.program()));
            let stray = stray.map(|step| format!("no test can run `{}`", step.line));
            stray.or((!block.text.starts_with("$ ")).then(|| "it must start with `$ `".into()))
        }
        (_, "file") => {
            let name = block.attribute("file")?;
            let mut later = page.blocks[index..].iter().flat_map(Block::steps);
            let is_used = later.any(|step| {
                step.line.contains(name) || step.program() == "tdl" || name.ends_with(".inc")
            });
            (!is_used).then(|| format!("no later command uses {name}"))
        }
        (_, "from") => {
            let source =
                fs::read_to_string(checkout().join(block.attribute("from")?)).unwrap_or_default();
            let squeeze = |text: &str| text.split_whitespace().collect::<String>();
            let (source, mut lines) = (squeeze(&source), block.text.lines());
            let stale = lines.find(|line| line.trim() != "..." && !source.contains(&squeeze(line)));
            stale.map(|line| format!("that file has no line `{line}`"))
        }
        ("sh", "") => block.text.lines().find_map(shell_fault),
        ("toml", "") => block.text.lines().find_map(manifest_fault),
        _ => Some(format!("no test runs a block marked `{} {}`", block.language, block.marking)),
    }
}

/// A test cannot build or install, but it can see that the packages, programs and files named are there.
fn shell_fault(line: &str) -> Option<String> {
    let words: Vec<_> = line.split_whitespace().collect();
    if matches!(words[..], ["gfxc" | "tdl", ..]) && !line.contains('>') {
        return Some(format!("put `{line}` in a `console` block"));
    }
    let exists = |pair: &&[&str]| match **pair {
        ["--package" | "-p", name] => manifests().contains(&format!("name = \"{name}\"")),
        ["--bin" | "--test" | "--example", name] => {
            let mut sources = ["tests", "backend", "generator"].into_iter().flat_map(files_in);
            sources.any(|path| {
                path.ends_with(&format!("/{name}.rs"))
                    || path.ends_with(&format!("/{name}/main.rs"))
            })
        }
        ["--path", path] => checkout().join(path).join("Cargo.toml").is_file(),
        _ => true,
    };
    words
        .windows(2)
        .find(|pair| !exists(pair))
        .map(|pair| format!("there is no `{}`", pair.join(" ")))
}

fn manifest_fault(line: &str) -> Option<String> {
    let features = line.split_once("features = [")?.1.split('"').skip(1).step_by(2);
    let unknown = features.into_iter().find(|name| !manifests().contains(&format!("\n{name} = [")));
    unknown.map(|name| format!("there is no feature `{name}`"))
}

fn files_in(folder: &str) -> Vec<String> {
    let all = files(&checkout().join(folder)).unwrap();
    all.iter().map(|path| path.display().to_string().replace('\\', "/")).collect()
}

fn manifests() -> String {
    let folders = ["tdl", "generator", "targets", "backend", "tests", "book/check"];
    let paths = folders.into_iter().flat_map(files_in).filter(|path| path.ends_with("/Cargo.toml"));
    paths.map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn every_block_is_checked() {
    assert_none(Page::all().iter().flat_map(|page| {
        let blocks = page.blocks.iter().enumerate();
        blocks.filter_map(|(index, block)| {
            fault(page, index, block).map(|fault| block.problem(fault))
        })
    }));
}

#[test]
fn the_summary_lists_every_page_and_the_readme_links_to_files() {
    let summary = fs::read_to_string(checkout().join("book/src/SUMMARY.md")).unwrap();
    for page in Page::all() {
        match page.path.strip_prefix("book/src/") {
            Some("SUMMARY.md") => {}
            Some(name) => {
                assert!(summary.contains(&format!("]({name})")), "SUMMARY.md lacks {name}")
            }
            None => {
                let links =
                    page.text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
                for link in links.filter(|link| !link.contains("://")) {
                    assert!(checkout().join(link).exists(), "README.md links to {link}");
                }
            }
        }
    }
}

#[test]
fn broken_links_are_found() {
    let folder = tempfile::TempDir::new().unwrap();
    let links = ["b.html", "b.html#x", "#own", "https://example.org/", "c.html", "b.html#y", "#x"];
    let links: String = links.map(|link| format!("<a href=\"{link}\">a</a>")).concat();
    fs::write(folder.path().join("a.html"), format!("<main><p id=\"own\">{links}</main>")).unwrap();
    fs::write(folder.path().join("b.html"), "<main><h1 id=\"x\"></main>").unwrap();
    let problems = links::broken(folder.path()).unwrap();
    let broken: Vec<_> = problems.iter().filter_map(|problem| problem.split('`').nth(1)).collect();
    assert_eq!(broken, ["c.html", "b.html#y", "#x"]);
}
