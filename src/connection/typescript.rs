//! Generates the TypeScript types of everything that crosses the bridge as JSON, and fails if they have drifted.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

use super::events::Event;
use super::options::Options;
use crate::reader::block::Problem;
use crate::reader::{Format, csv};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/js/native/messages.ts");

pub struct Declarations {
    config: Config,
    types: BTreeMap<String, String>,
    requests: BTreeMap<&'static str, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + ?Sized + 'static>(&mut self) {
        T::visit_generics(self);
        if T::output_path().is_some() && self.types.insert(T::ident(&self.config), T::decl(&self.config)).is_none() {
            T::visit_dependencies(self);
        }
    }
}

impl Declarations {
    pub fn request<Request: TS + 'static, Answer: TS + 'static>(&mut self, kind: &'static str) {
        Request::visit_dependencies(self);
        self.visit::<Answer>();
        let (name, request, answer) =
            (Request::ident(&self.config), Request::inline(&self.config), Answer::name(&self.config));
        *self.requests.entry(kind).or_default() += &format!("  {name}: {{ request: {request}, answer: {answer} }}\n");
    }
}

#[test]
fn the_facade_has_the_types_that_rust_has() {
    let config = Config::new().with_large_int("number");
    let mut declarations = Declarations { config, types: BTreeMap::new(), requests: BTreeMap::new() };
    declarations.visit::<Options>();
    declarations.visit::<Event>();
    declarations.visit::<(Format, Problem, csv::HeadRecord, csv::Survey)>();
    super::calls::declare(&mut declarations);

    let mut text = String::from("// Generated from the Rust types by `npm run build:bridge`. Edit those instead.\n");
    text.extend(declarations.types.values().map(|declaration| format!("export {declaration}\n")));
    text.extend(
        declarations.requests.iter().map(|(kind, members)| format!("export interface {kind} {{\n{members}}}\n")),
    );
    // Doc comments stay in Rust, and each type takes one line.
    let uncommented = text.split("\n/**").enumerate().map(|(index, part)| match part.split_once("*/\n") {
        Some((_, code)) if index > 0 => code,
        _ => part,
    });
    let text: String = uncommented.collect();
    if std::env::args().any(|argument| argument == "write-bridge") {
        std::fs::write(PATH, &text).unwrap();
    }
    let written = std::fs::read_to_string(PATH).unwrap_or_default().replace("\r\n", "\n");
    assert!(written == text, "src/js/native/messages.ts is out of date. Run `npm run build:bridge`.");
}
