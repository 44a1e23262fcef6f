//! `tdl lsp` as an editor drives it, and the TextMate grammar.

use std::fs;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value as Json, json};

use crate::{checkout, tdl};

struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    uri: String,
    text: String,
}

impl Editor {
    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn notify(&mut self, method: &str, params: Json) {
        self.send(Notification::new(method.into(), params));
    }

    fn request(&mut self, method: &str, params: Json) -> Json {
        self.send(Request::new(1.into(), method.into(), params));
        loop {
            if let Message::Response(response) = Message::read(&mut self.replies).unwrap().unwrap()
            {
                return response.error.map_or(response.result.into(), |error| error.code.into());
            }
        }
    }

    fn edit(&mut self, text: &str) {
        self.text = text.to_owned();
        let params = json!({"textDocument": {"uri": self.uri}, "contentChanges": [{"text": text}]});
        self.notify("textDocument/didChange", params);
    }

    fn errors(&mut self) -> Json {
        loop {
            if let Message::Notification(note) = Message::read(&mut self.replies).unwrap().unwrap()
                && note.params["uri"] == self.uri
            {
                return note.params["diagnostics"].clone();
            }
        }
    }

    /// Asks about the position at the end of `before`.
    fn ask(&mut self, method: &str, before: &str) -> Json {
        let head = &self.text[..self.text.find(before).unwrap() + before.len()];
        let character = head.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({"line": head.matches('\n').count(), "character": character});
        let params = json!({"textDocument": {"uri": self.uri}, "position": position});
        self.request(&format!("textDocument/{method}"), params)
    }

    fn completions(&mut self, text: &str) -> Vec<String> {
        self.edit(text);
        let items = self.ask("completion", text);
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["label"].as_str().unwrap().into())
            .collect()
    }
}

#[test]
fn editing_a_file_that_was_never_saved() {
    let reader = checkout();
    let mut command = tdl(reader.folder(), &["lsp"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let replies = BufReader::new(server.stdout.take().unwrap());
    let root = reader.folder().display().to_string().replace('\\', "/");
    let uri = format!("file:///{}/targets/my%20own.tdl", root.trim_start_matches('/'));
    let mut editor = Editor { server, replies, uri: uri.clone(), text: String::new() };
    assert_eq!(
        editor.request("initialize", json!({"capabilities": {}}))["capabilities"]["hoverProvider"],
        true
    );
    editor.notify("initialized", json!({}));

    let text = "// A\r\n/* 😀 */ def mine : Processor<gfx12> { let elf_mac = 0xf0; }";
    editor.notify("textDocument/didOpen", json!({"textDocument": {"uri": uri, "text": text}}));
    let error = &editor.errors()[0];
    assert_eq!(error["range"]["start"], json!({"line": 1, "character": 43}));
    assert!(error["message"].as_str().unwrap().contains("did you mean `elf_mach`?"));

    editor.edit("def mine : Processor<gfx1100> {\nlet elf_mach = 0xf0;\ndef lds_access : Event<ds && !always_gds, [lgkmcnt]>;\n}");
    assert_eq!(editor.errors(), json!([]));
    let mut defined_by = |before| {
        let found = &editor.ask("definition", before)[0];
        let name = found["uri"].as_str().unwrap().split_once("/targets/").unwrap().1;
        let text = fs::read_to_string(reader.folder().join("targets").join(name)).unwrap();
        text.lines()
            .nth(found["range"]["start"]["line"].as_u64().unwrap() as usize)
            .unwrap()
            .trim()
            .to_owned()
    };
    assert!(defined_by("<gfx11").starts_with("def gfx1100 :"));
    assert!(defined_by(": Proc").starts_with("class Processor<"));
    assert!(defined_by("let elf").starts_with("int elf_mach"));
    // Of the two counters of this name, it is the one that the processor inherits.
    assert!(defined_by("[lgkm").starts_with("def lgkmcnt : Counter<6>"));
    let hover = editor.ask("hover", "let elf")["contents"]["value"].to_string();
    assert!(hover.contains("int elf_mach = 0xf0") && hover.contains("ELF header"), "{hover}");
    assert!(
        editor.ask("formatting", "")[0]["newText"].as_str().unwrap().contains("\n  let elf_mach")
    );

    let cases = [
        ("def a : ", "Processor", "gfx900"),
        ("def a : Processor<", "gfx115x", "v_add_f32"),
        ("def a : Processor<gfx11> { let ", "wave_sizes", "states"),
        ("extend gfx12 { table Event(name, raises) { a [", "loadcnt", "vmcnt"),
        ("extend gfx12 { def : Opcode<v_add_f32, 1, ", "vop2", "v_add_f32"),
        ("const a = Scope.", "agent", "vop2"),
    ];
    for (text, offered, withheld) in cases {
        let labels = editor.completions(text);
        let has = |label| labels.iter().any(|own| own == label);
        assert!(has(offered) && !has(withheld), "{text}: {labels:?}");
    }

    assert_eq!(editor.request("textDocument/rename", json!({})), json!(-32601));
    assert_eq!(editor.request("textDocument/hover", json!({})), Json::Null);
    assert_eq!(editor.request("shutdown", Json::Null), Json::Null);
    editor.notify("exit", Json::Null);
    assert!(editor.server.wait().unwrap().success());
}

#[test]
fn the_grammar_has_every_keyword() {
    let path = gfxc_book::checkout().join("editors/tdl/tdl.tmLanguage.json");
    let grammar: Json = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let patterns = ["declarations", "keywords"]
        .map(|rule| grammar["repository"][rule]["patterns"].as_array().unwrap());
    let patterns = patterns.into_iter().flatten().map(|pattern| pattern["match"].as_str().unwrap());
    let words: Vec<_> = patterns.flat_map(|pattern| pattern.split(['(', '|', ')'])).collect();
    for keyword in gfxc_tdl::editing::KEYWORDS {
        assert!(words.contains(&keyword), "{keyword}");
    }
}
