//! What `sqlparser` asks a dialect: the syntax that is on, reserved words, and precedence.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{
    Array, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident,
    LambdaFunction, LambdaFunctionParameter, LambdaSyntax, ObjectName, OneOrManyWithParens,
};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::lexeme::keyword;
use super::respell::{GLOB, IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM};

/// DuckDB's order of binding, loosest first.
#[derive(Clone, Copy)]
enum Binding {
    None,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Membership,
    OtherOperator,
    Sum,
    Product,
    Power,
    TimeZone,
    Sign,
    Cast,
    Field,
}

/// Words that start or end a clause, and so are neither an expression nor a bare alias.
const CLAUSE_WORDS: &[Keyword] = &[
    AND, AS, ELSE, END, EXCEPT, FETCH, FOR, FROM, GROUP, HAVING, IN, INTERSECT, INTO, JOIN, LIMIT,
    OFFSET, ON, OR, ORDER, QUALIFY, SELECT, THEN, UNION, USING, WHEN, WHERE, WINDOW, WITH,
];

/// Words that may follow a table without being its alias.
const JOIN_WORDS: &[Keyword] = &[
    ANTI,
    ASOF,
    CROSS,
    FULL,
    INNER,
    LATERAL,
    LEFT,
    NATURAL,
    OUTER,
    PIVOT,
    RIGHT,
    SEMI,
    TABLESAMPLE,
    UNPIVOT,
];

/// Type names that are also common as column names.
const TYPE_WORDS: &[Keyword] = &[
    BYTES, DATE, DATETIME, JSON, STRING, TEXT, TIME, TIMESTAMP, UUID,
];

#[derive(Debug)]
pub(super) struct LakeDialect {
    /// The parser backtracks, for some malformed text exponentially often. This bounds its work.
    attempts_left: Cell<usize>,
}

impl LakeDialect {
    pub fn new(attempts: usize) -> Self {
        Self {
            attempts_left: Cell::new(attempts),
        }
    }

    pub fn gave_up(&self) -> bool {
        self.attempts_left.get() == 0
    }
}

macro_rules! switch_on {
    ($($feature:ident),* $(,)?) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for LakeDialect {
    /// The parser keeps `//` and `STRUCT(...)` types for the dialect with this identity.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    // `name = value` stays off, since `count_if(a = 1)` is a comparison. Table functions get it
    // back when the tree is normalized.
    switch_on!(
        allow_extract_custom,
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_dictionary_syntax,
        supports_filter_during_aggregation,
        supports_from_trailing_commas,
        supports_group_by_expr,
        supports_lambda_functions,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_order_by_all,
        supports_select_expr_star,
        supports_select_wildcard_exclude,
        supports_select_wildcard_rename,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_table_versioning,
        supports_trailing_commas,
        supports_unicode_string_literal,
        supports_values_as_table_factor,
        supports_window_function_null_treatment_arg,
    );

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || matches!(c, '_' | '$') || !(c.is_ascii() || c.is_whitespace())
    }

    fn is_reserved_for_identifier(&self, word: Keyword) -> bool {
        matches!(word, CASE | CAST | EXISTS | NOT | TRY_CAST)
    }

    fn is_column_alias(&self, word: &Keyword, _: &mut Parser) -> bool {
        !CLAUSE_WORDS.contains(word)
    }

    fn is_table_factor(&self, word: &Keyword, _: &mut Parser) -> bool {
        !CLAUSE_WORDS.contains(word)
    }

    fn is_table_alias(&self, word: &Keyword, _: &mut Parser) -> bool {
        !CLAUSE_WORDS.contains(word) && !JOIN_WORDS.contains(word)
    }

    /// The parser asks this only for how far an operand extends, and borrows the levels of
    /// binary operators for the prefix ones.
    fn prec_value(&self, precedence: Precedence) -> u8 {
        let binding = match precedence {
            Precedence::Period => Binding::Field,
            Precedence::MulDivModOp => Binding::Sign,
            Precedence::PlusMinus => Binding::OtherOperator,
            Precedence::Between | Precedence::Like => Binding::Membership,
            Precedence::UnaryNot => Binding::Not,
            _ => Binding::None,
        };
        binding as u8
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let [next, after] = parser.peek_tokens_ref();
        Some(Ok(binding(&next.token, &after.token) as u8))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Some(left) = self.attempts_left.get().checked_sub(1) else {
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.attempts_left.set(left);

        let [next, after] = parser.peek_tokens_ref();
        match (&next.token, &after.token) {
            (Token::Number(..) | Token::SingleQuotedString(_), _) => {
                Some(parser.parse_value().map(Expr::Value))
            }
            (Token::LBracket, _) => Some(parse_list(parser)),
            (Token::Word(word), after) => {
                let repeated_interval = word.keyword == INTERVAL && keyword(after) == INTERVAL;
                if CLAUSE_WORDS.contains(&word.keyword) || repeated_interval {
                    return Some(parser.expected_ref("an expression", next));
                }
                let is_column = match after {
                    Token::LParen | Token::Arrow => false,
                    // The parser would read `date "Day"` as a literal.
                    Token::Word(alias)
                        if alias.quote_style.is_some() && TYPE_WORDS.contains(&word.keyword) =>
                    {
                        true
                    }
                    _ => word.keyword == NoKeyword,
                };
                is_column.then(|| parser.parse_identifier().map(Expr::Identifier))
            }
            _ => None,
        }
    }
}

fn binding(next: &Token, after: &Token) -> Binding {
    match next {
        Token::Word(word) => match (word.keyword, keyword(after)) {
            (OR, _) => Binding::Or,
            (AND, _) => Binding::And,
            (IS | NOTNULL, _) | (NOT, NULL) => Binding::Is,
            (IN | BETWEEN | LIKE | ILIKE | SIMILAR, _)
            | (NOT, IN | BETWEEN | LIKE | ILIKE | SIMILAR) => Binding::Membership,
            (AT, TIME) => Binding::TimeZone,
            _ => Binding::None,
        },
        Token::CustomBinaryOperator(operator) => match operator.as_str() {
            IS_DISTINCT_FROM | IS_NOT_DISTINCT_FROM => Binding::Is,
            GLOB => Binding::Membership,
            _ => Binding::OtherOperator,
        },
        Token::Eq
        | Token::DoubleEq
        | Token::Neq
        | Token::Lt
        | Token::LtEq
        | Token::Gt
        | Token::GtEq => Binding::Comparison,
        Token::StringConcat
        | Token::Pipe
        | Token::Ampersand
        | Token::ShiftLeft
        | Token::ShiftRight
        | Token::Arrow
        | Token::LongArrow
        | Token::AtArrow
        | Token::ArrowAt
        | Token::Tilde
        | Token::TildeAsterisk
        | Token::DoubleTilde
        | Token::DoubleTildeAsterisk
        | Token::ExclamationMarkTilde
        | Token::ExclamationMarkTildeAsterisk
        | Token::ExclamationMarkDoubleTilde
        | Token::ExclamationMarkDoubleTildeAsterisk => Binding::OtherOperator,
        Token::Plus | Token::Minus => Binding::Sum,
        Token::Mul | Token::Div | Token::DuckIntDiv | Token::Mod => Binding::Product,
        Token::Caret => Binding::Power,
        Token::DoubleColon => Binding::Cast,
        _ => Binding::None,
    }
}

/// `[a, b]`, or the comprehension `[item FOR x IN list IF condition]` as the calls that it means.
fn parse_list(parser: &mut Parser) -> Result<Expr, ParserError> {
    let span = parser.expect_token(&Token::LBracket)?.span;
    let mut items = parser.parse_comma_separated0(Parser::parse_expr, Token::RBracket)?;
    let list = if items.len() == 1 && parser.parse_keyword(FOR) {
        let variable = parser.parse_identifier()?;
        parser.expect_keyword_is(IN)?;
        let mut list = parser.parse_expr()?;
        if parser.parse_keyword(IF) {
            let name = Ident::with_span(span, "list_filter");
            list = lambda_call(name, list, variable.clone(), parser.parse_expr()?);
        }
        let name = Ident::with_span(span, "list_transform");
        lambda_call(name, list, variable, items.remove(0))
    } else {
        Expr::Array(Array {
            elem: items,
            named: false,
        })
    };
    parser.expect_token(&Token::RBracket)?;
    Ok(list)
}

fn lambda_call(function: Ident, list: Expr, variable: Ident, body: Expr) -> Expr {
    let lambda = Expr::Lambda(LambdaFunction {
        params: OneOrManyWithParens::One(LambdaFunctionParameter {
            name: variable,
            data_type: None,
        }),
        body: Box::new(body),
        syntax: LambdaSyntax::Arrow,
    });
    Expr::Function(Function {
        name: ObjectName::from(vec![function]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args: [list, lambda]
                .map(|arg| FunctionArg::Unnamed(arg.into()))
                .into(),
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
