//! `tdl lsp`: the language server's messages. All descriptions are checked together, with the open files as the
//! editor has them, whenever typing pauses.

mod names;
mod places;
mod workspace;

use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxc_tdl::{Diagnostic, File, Sources, editing};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, json};

use crate::Outcome;
use crate::arguments::Arguments;
use names::Query;
use workspace::Workspace;

const PAUSE: Duration = Duration::from_millis(150);

pub fn serve(arguments: &Arguments) -> Outcome {
    let failed = |why: String| Diagnostic::unplaced(format!("the connection to the editor: {why}"));
    let (connection, threads) = Connection::stdio();
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": 1, "save": true},
        "definitionProvider": true,
        "hoverProvider": true,
        "completionProvider": {"triggerCharacters": [".", "<"]},
        "documentFormattingProvider": true,
    });
    let start = connection.initialize(capabilities).map_err(|error| failed(error.to_string()))?;
    let folder = start["rootUri"].as_str().and_then(places::path_of);
    let workspace = Workspace::new(arguments, folder.as_deref());
    let mut server = Server { connection, workspace, is_stale: false, with_errors: Vec::new() };
    let was_shut_down = server.run();
    drop(server);
    threads.join().map_err(|error| failed(error.to_string()))?;
    if was_shut_down { Ok(()) } else { Err(failed("it ended with no `shutdown`".into()).into()) }
}

struct Server<'a> {
    connection: Connection,
    workspace: Workspace<'a>,
    /// Something has changed since the last check.
    is_stale: bool,
    /// The files for which the editor is showing errors.
    with_errors: Vec<String>,
}

impl Server<'_> {
    /// Whether the editor asked for a shutdown before it left.
    fn run(&mut self) -> bool {
        let mut is_shut_down = false;
        loop {
            let receiver = &self.connection.receiver;
            let next = if self.is_stale && !is_shut_down {
                receiver.recv_timeout(PAUSE).map_err(|error| error.is_timeout())
            } else {
                receiver.recv().map_err(|_| false)
            };
            match next {
                Ok(Message::Request(request)) => {
                    is_shut_down |= request.method == "shutdown";
                    let response = self.answer(request);
                    self.send(response);
                }
                Ok(Message::Notification(note)) if note.method != "exit" => self.notice(&note),
                Ok(Message::Response(_)) => {}
                Err(true) => self.check(),
                Ok(Message::Notification(_)) | Err(false) => return is_shut_down,
            }
        }
    }

    /// If the editor has gone, the next receive says so.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.connection.sender.send(message.into());
    }

    fn notice(&mut self, Notification { method, params }: &Notification) {
        let document = &params["textDocument"];
        let text = match method.as_str() {
            "textDocument/didOpen" => document["text"].as_str(),
            "textDocument/didChange" => {
                params["contentChanges"].as_array().and_then(|all| all.last()?["text"].as_str())
            }
            "textDocument/didClose" => {
                document_of(params).inspect(|(_, path)| self.workspace.close(path));
                None
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => None,
            _ => return,
        };
        if let Some(((uri, path), text)) = document_of(params).zip(text) {
            self.workspace.open(path, uri, text);
        }
        self.is_stale = true;
    }

    fn check(&mut self) {
        self.is_stale = false;
        let mut by_file: Vec<(String, Vec<Json>)> =
            self.with_errors.drain(..).map(|uri| (uri, Vec::new())).collect();
        by_file.extend(self.workspace.open_uris().map(|uri| (uri.to_owned(), Vec::new())));
        by_file.sort_by(|a, b| a.0.cmp(&b.0));
        by_file.dedup();
        for error in self.workspace.check() {
            let Some(span) = error.span() else {
                let message = json!({"type": 1, "message": error.message()});
                self.send(Notification::new("window/showMessage".into(), message));
                continue;
            };
            let sources = &self.workspace.sources;
            let (uri, error) =
                (self.workspace.uri(sources.file(span)), self.diagnostic(sources, &error));
            match by_file.iter_mut().find(|(known, _)| *known == uri) {
                Some((_, errors)) => errors.extend(error),
                None => by_file.push((uri, error.into_iter().collect())),
            }
        }
        for (uri, errors) in by_file {
            self.with_errors.extend((!errors.is_empty()).then(|| uri.clone()));
            let params = json!({"uri": uri, "diagnostics": errors});
            self.send(Notification::new("textDocument/publishDiagnostics".into(), params));
        }
    }

    fn diagnostic(&self, sources: &Sources, error: &Diagnostic) -> Option<Json> {
        const ERROR: u8 = 1;
        let span = error.span()?;
        let related = error.labels().iter().map(|(span, text)| {
            json!({"location": self.workspace.location(sources, *span), "message": text})
        });
        let lines: Vec<_> = std::iter::once(error.message()).chain(error.footers()).collect();
        Some(json!({
            "range": places::range(sources.file(span), span.range()),
            "severity": ERROR,
            "source": "tdl",
            "message": lines.join("\n"),
            "relatedInformation": related.collect::<Json>(),
        }))
    }

    fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        let respond: fn(&Workspace, &File, usize) -> Json = match method.as_str() {
            "shutdown" => return Response::new_ok(id, Json::Null),
            "textDocument/definition" => |all, file, at| Query::new(all, file, at).definition(),
            "textDocument/hover" => |all, file, at| Query::new(all, file, at).hover(),
            "textDocument/completion" => |all, file, at| Query::new(all, file, at).completion(),
            "textDocument/formatting" => |_, file, _| formatting(file),
            _ => {
                let message = format!("`{method}` is not supported");
                return Response::new_err(id, ErrorCode::MethodNotFound as i32, message);
            }
        };
        let Some((_, path)) = document_of(&params) else { return Response::new_ok(id, Json::Null) };
        // Completion comes with every key, and cannot wait for a check.
        if self.is_stale && method != "textDocument/completion" || self.workspace.is_unread() {
            self.check();
        }
        Response::new_ok(id, self.in_file(&path, &params["position"], respond))
    }

    fn in_file(
        &self,
        path: &Path,
        at: &Json,
        respond: fn(&Workspace, &File, usize) -> Json,
    ) -> Json {
        let mut alone = Sources::new();
        match self.workspace.text(path) {
            Some(text) => {
                let file = alone.overlay(path, text);
                respond(&self.workspace, file, places::offset(file, at))
            }
            None => Json::Null,
        }
    }
}

/// The URI and the path of the file that a message is about.
fn document_of(params: &Json) -> Option<(&str, PathBuf)> {
    let uri = params["textDocument"]["uri"].as_str()?;
    Some((uri, workspace::identity(&places::path_of(uri)?)))
}

fn formatting(file: &File) -> Json {
    match editing::format(file) {
        Ok(text) if text != file.text() => {
            json!([{"range": places::range(file, 0..file.text().len()), "newText": text}])
        }
        _ => json!([]),
    }
}
