//! `tdl dump --json`: the model for other tools. The book's page on the `tdl` command gives its shape.

use gfxc_generator::{Model, Processor};
use gfxc_tdl::{Class, Enum, Record, Records, Sources, Span, Type, Value, ValueKind};
use serde_json::{Map, Value as Json, json};

/// Rises when a key changes its meaning or goes away.
const VERSION: u32 = 1;

/// Each element of the four lists has a line to itself, so that `grep` and `diff` are of use.
pub fn dump(sources: &Sources, model: &Model) -> String {
    let records = model.processors.records();
    let lists = [
        list("processors", model.processors.iter().map(|one| processor(model, one))),
        list("enums", records.enums().iter().map(|one| enumeration(sources, one))),
        list("classes", records.classes().iter().map(|one| class(sources, records, one))),
        list("records", records.all().map(|one| record(sources, one))),
    ];
    format!("{{\n\"version\": {VERSION},\n{}\n}}\n", lists.join(",\n"))
}

fn list(key: &str, items: impl Iterator<Item = Json>) -> String {
    format!(
        "\"{key}\": [\n{}\n]",
        items.map(|item| item.to_string()).collect::<Vec<_>>().join(",\n")
    )
}

fn processor(model: &Model, processor: &Processor) -> Json {
    let facts = model.processors.facts().filter_map(|fact| {
        Some((fact.name.to_string(), value(processor.record.value(&fact.name)?)))
    });
    let instructions = model.isa.operations.iter().filter_map(|operation| {
        let opcode = model.isa.opcode(processor, operation)?;
        Some(json!({
            "operation": operation.name,
            "mnemonic": opcode.mnemonic,
            "space": opcode.space,
            "code": opcode.code,
        }))
    });
    json!({
        "name": processor.name,
        "record": processor.record.id().index(),
        "family": processor.family().map(Record::name),
        "facts": facts.collect::<Map<_, _>>(),
        "llvm_features": processor.llvm_features,
        "instructions": instructions.collect::<Json>(),
    })
}

fn enumeration(sources: &Sources, described: &Enum) -> Json {
    let members = described.variants.iter().map(|one| json!({"name": *one.name, "doc": *one.doc}));
    json!({
        "name": *described.name,
        "doc": *described.doc,
        "source": source(sources, described.span),
        "members": members.collect::<Json>(),
    })
}

fn class(sources: &Sources, records: &Records, class: &Class) -> Json {
    let ancestors =
        records.classes().iter().filter(|other| other.id != class.id && class.is_a(other.id));
    let fields = class.fields().map(|field| {
        let ty = type_name(records, &field.ty);
        json!({"name": *field.name, "type": ty, "key": field.is_key, "doc": *field.doc})
    });
    json!({
        "name": *class.name,
        "doc": *class.doc,
        "source": source(sources, class.span),
        "ancestors": ancestors.map(|other| &*other.name).collect::<Json>(),
        "fields": fields.collect::<Json>(),
    })
}

fn record(sources: &Sources, record: Record) -> Json {
    let id = |record: Record| record.id().index();
    let fields = record.fields().map(|(field, held)| (field.name.to_string(), value(held)));
    json!({
        "id": id(record),
        "name": (!record.is_anonymous()).then(|| record.name()),
        "classes": record.classes().map(|class| &*class.name).collect::<Json>(),
        "doc": record.doc(),
        "source": source(sources, record.span()),
        "owner": record.owner().map(id),
        "parent": record.parent().map(id),
        "fields": fields.collect::<Map<_, _>>(),
        "members": record.members().map(id).collect::<Json>(),
    })
}

fn value(held: Value) -> Json {
    match held.kind() {
        ValueKind::Unset => Json::Null,
        ValueKind::Bool(truth) => truth.into(),
        ValueKind::Int(number) => serde_json::Number::from_i128(number)
            .map_or_else(|| json!({"int": number.to_string()}), Json::Number),
        ValueKind::String(text) => text.into(),
        ValueKind::Enum(variant) => Json::from(&*variant.name),
        ValueKind::List(items) => items.into_iter().map(value).collect(),
        ValueKind::Bits(bits) => json!({"bits": bits.to_string()}),
        ValueKind::Expr(expr) => json!({"expr": expr.to_string()}),
        ValueKind::Record(record) => {
            let name = (!record.is_anonymous()).then(|| record.name());
            json!({"record": record.id().index(), "name": name})
        }
    }
}

fn source(sources: &Sources, span: Span) -> String {
    sources.location(span).to_string()
}

/// As descriptions write it.
pub fn type_name(records: &Records, ty: &Type) -> String {
    match ty {
        Type::Bool => "bool".to_owned(),
        Type::Int => "int".to_owned(),
        Type::String => "string".to_owned(),
        Type::Bits(Some(width)) => format!("bits<{width}>"),
        Type::Bits(None) => "bits".to_owned(),
        Type::List(element) => format!("list<{}>", type_name(records, element)),
        Type::Expr | Type::Any => "expr".to_owned(),
        Type::Enum(id) => records.enum_by_id(*id).name.to_string(),
        Type::Class(id) => records.class_by_id(*id).name.to_string(),
    }
}
