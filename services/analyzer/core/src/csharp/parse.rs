//! Runs tree-sitter on a file's active code, within bounds.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::lexer::Lexer;
use super::{Positions, Syntax, lower};
use crate::limits;

/// The parser is fed in pieces, so that each time it looks far ahead or goes back can be counted.
const CHUNK_BYTES: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("syntax error on line {0}; usages near it may be missing")]
    SyntaxError(u32),
    #[error("code nested more than {} deep is skipped", limits::SYNTAX_DEPTH)]
    TooDeep,
    #[error("skipped: parsing it takes far more work than C# of its size should")]
    TooSlow,
}

/// Always gives a [`Syntax`], with as much as could be read.
pub fn parse(
    text: String,
    symbols: &HashSet<String>,
    is_cancelled: &dyn Fn() -> bool,
) -> (Syntax, Option<Flaw>) {
    let code = active_code(&text, symbols);
    let Some(tree) = parse_tree(code.as_bytes(), is_cancelled) else {
        return (Syntax::default(), Some(Flaw::TooSlow));
    };
    let (mut syntax, is_too_deep) = lower::lower(tree.root_node(), &code);
    let error_line =
        first_error(tree.root_node()).map(|offset| Positions::new(&text).advance_to(offset).0);
    syntax.text = text;
    (syntax, is_too_deep.then_some(Flaw::TooDeep).or(error_line.map(Flaw::SyntaxError)))
}

/// The text with all but its active tokens blanked, and every offset as it was. Left to itself,
/// the grammar would keep the first branch of each `#if`, true or not.
fn active_code(text: &str, symbols: &HashSet<String>) -> String {
    let mut code = String::with_capacity(text.len());
    for token in Lexer::new(text, symbols) {
        let gap = text[code.len()..token.offset].bytes();
        code.extend(gap.map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        code.push_str(token.text);
    }
    code
}

/// On some malformed text, look-ahead and error recovery take quadratic time. The work is counted
/// instead of timed, so that the result does not depend on how busy the machine is.
fn parse_tree(code: &[u8], is_cancelled: &dyn Fn() -> bool) -> Option<Tree> {
    let allowed_chunks = limits::PARSER_PASSES * (code.len() / CHUNK_BYTES + CHUNK_BYTES);
    let chunks = Cell::new(0);
    let is_overdue = || chunks.get() > allowed_chunks;

    let mut read = |offset: usize, _| {
        chunks.set(chunks.get() + 1);
        let rest = code.get(offset..).filter(|_| !is_overdue()).unwrap_or_default();
        &rest[..rest.len().min(CHUNK_BYTES)]
    };
    let mut on_progress = |_: &ParseState| {
        if is_overdue() || is_cancelled() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };

    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_c_sharp::LANGUAGE.into())
        .expect("the grammar suits the linked tree-sitter");
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| !is_overdue())
}

fn first_error(root: Node) -> Option<usize> {
    let mut node = Some(root).filter(Node::has_error)?;
    while let Some(inner) = node.children(&mut node.walk()).find(Node::has_error) {
        node = inner;
    }
    Some(node.start_byte())
}
