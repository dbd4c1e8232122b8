//! Tells the statements apart, and reads all of each but its query.

use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::{Create, IfTaken, ObjectKind, QueryText, Statement, Subject};
use crate::SqlError;
use crate::error::Result;
use crate::syntax::lex;

const QUERY_WORDS: &[&str] = &["SELECT", "WITH", "FROM", "VALUES", "TABLE"];

const WRITING_STATEMENTS: &[&str] = &[
    "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "ALTER", "VACUUM",
];

const OTHER_STATEMENTS: &[&str] = &[
    "ATTACH",
    "BEGIN",
    "CALL",
    "CHECKPOINT",
    "COMMENT",
    "COMMIT",
    "DETACH",
    "EXECUTE",
    "EXPORT",
    "GRANT",
    "IMPORT",
    "INSTALL",
    "LOAD",
    "PIVOT",
    "PRAGMA",
    "PREPARE",
    "RESET",
    "ROLLBACK",
    "SET",
    "UNPIVOT",
    "USE",
];

/// Parses one statement, which may end in `;`. A query inside it is not parsed yet.
///
/// ```
/// use lakeql_sql::{Statement, parse_statement};
///
/// let Statement::Explain { query, .. } = parse_statement("EXPLAIN FROM orders;")? else { panic!() };
/// assert_eq!(query.sql(), "FROM orders");
/// # Ok::<(), lakeql_sql::SqlError>(())
/// ```
pub fn parse_statement(sql: &str) -> Result<Statement> {
    let lexemes = lex(sql)?;
    let end = lexemes
        .iter()
        .position(|lexeme| lexeme.token == Token::SemiColon);
    let (rest, after) = lexemes.split_at(end.unwrap_or(lexemes.len()));
    if let Some(next) = after.iter().find(|lexeme| lexeme.token != Token::SemiColon) {
        return Err(
            SqlError::syntax("expected one statement, but another follows").at(next.bytes.clone()),
        );
    }
    let mut cursor = Cursor { sql, rest };
    let statement = statement(&mut cursor)?;
    cursor.expect_end()?;
    Ok(statement)
}

fn statement(cursor: &mut Cursor) -> Result<Statement> {
    Ok(if is_query(cursor) {
        Statement::Query(query(cursor)?)
    } else if cursor.take("EXPLAIN") {
        let analyze = cursor.take("ANALYZE") || cursor.take("ANALYSE");
        Statement::Explain {
            analyze,
            query: query(cursor)?,
        }
    } else if cursor.take("DESCRIBE") || cursor.take("DESC") {
        describe(cursor)?
    } else if cursor.take("SUMMARIZE") {
        Statement::Summarize(if is_query(cursor) {
            query(cursor)?
        } else {
            source(cursor, cursor.rest.len())?
        })
    } else if cursor.take("SHOW") {
        show(cursor)?
    } else if cursor.take("FLUSH") {
        cursor.expect("TABLES")?;
        Statement::FlushTables
    } else if cursor.take("CREATE") {
        Statement::Create(create(cursor)?)
    } else if cursor.take("DROP") {
        let kind = object_kind(cursor, "DROP")?;
        let if_exists = cursor.take("IF EXISTS");
        Statement::Drop {
            kind,
            name: cursor.name()?,
            if_exists,
        }
    } else if cursor.take("COPY") {
        copy(cursor)?
    } else {
        return Err(refuse(cursor));
    })
}

fn refuse(cursor: &mut Cursor) -> SqlError {
    let among = |words: &[&'static str]| words.iter().copied().find(|word| cursor.is_at(word));
    if let Some(word) = among(WRITING_STATEMENTS) {
        SqlError::unsupported(word)
            .at(cursor.advance(1))
            .with_help("tables are only read; CREATE TABLE ... AS keeps a result in memory, and COPY writes one to a file")
    } else if let Some(word) = among(OTHER_STATEMENTS) {
        SqlError::unsupported(word).at(cursor.advance(1))
    } else {
        cursor.expected("a statement").with_help(
            "statements start with SELECT, WITH, FROM, VALUES, SHOW, DESCRIBE, SUMMARIZE, EXPLAIN, CREATE, DROP, COPY or FLUSH",
        )
    }
}

fn is_query(cursor: &Cursor) -> bool {
    cursor.peek() == Some(&Token::LParen) || QUERY_WORDS.iter().any(|word| cursor.is_at(word))
}

/// The rest of the statement as a query.
fn query(cursor: &mut Cursor) -> Result<QueryText> {
    if !is_query(cursor) {
        return Err(cursor.expected("a query"));
    }
    Ok(QueryText::new(
        "",
        cursor.sql,
        cursor.advance(cursor.rest.len()),
    ))
}

/// The next `length` tokens as what a `FROM` clause reads.
fn source(cursor: &mut Cursor, length: usize) -> Result<QueryText> {
    if length == 0 {
        return Err(cursor.expected("a table or a query"));
    }
    Ok(QueryText::new("FROM ", cursor.sql, cursor.advance(length)))
}

fn table(cursor: &mut Cursor) -> Result<Subject> {
    let mut ahead = *cursor;
    match ahead.name() {
        Ok(name) if ahead.rest.is_empty() => {
            *cursor = ahead;
            Ok(Subject::Named(name))
        }
        _ => source(cursor, cursor.rest.len()).map(Subject::Source),
    }
}

fn describe(cursor: &mut Cursor) -> Result<Statement> {
    // `history` by itself, or before a dot, is a name.
    let names_table = cursor
        .rest
        .get(1)
        .is_none_or(|next| next.token == Token::Period);
    Ok(if !names_table && cursor.take("HISTORY") {
        Statement::DescribeHistory(table(cursor)?)
    } else if cursor.take("TABLE") || !is_query(cursor) {
        Statement::Describe(table(cursor)?)
    } else {
        Statement::Describe(Subject::Query(query(cursor)?))
    })
}

fn show(cursor: &mut Cursor) -> Result<Statement> {
    Ok(if cursor.take("SCHEMAS") || cursor.take("DATABASES") {
        Statement::ShowSchemas
    } else if cursor.take("TABLES") || cursor.take("ALL TABLES") {
        let schema = (cursor.take("FROM") || cursor.take("IN"))
            .then(|| cursor.name())
            .transpose()?;
        let like = (cursor.take("LIKE") || cursor.take("ILIKE"))
            .then(|| cursor.string("a pattern"))
            .transpose()?;
        Statement::ShowTables { schema, like }
    } else if cursor.take("CREATE") {
        object_kind(cursor, "SHOW CREATE")?;
        Statement::ShowCreate(table(cursor)?)
    } else if cursor.take("COLUMNS FROM") {
        Statement::Describe(table(cursor)?)
    } else {
        return Err(cursor.expected("TABLES, SCHEMAS, COLUMNS FROM or CREATE TABLE"));
    })
}

fn object_kind(cursor: &mut Cursor, verb: &str) -> Result<ObjectKind> {
    if cursor.take("TABLE") {
        Ok(ObjectKind::Table)
    } else if cursor.take("VIEW") {
        Ok(ObjectKind::View)
    } else if let Some(Token::Word(word)) = cursor.peek() {
        let feature = format!("{verb} {}", word.value.to_uppercase());
        Err(SqlError::unsupported(feature)
            .at(cursor.advance(1))
            .with_help(format!("there are {verb} TABLE and {verb} VIEW")))
    } else {
        Err(cursor.expected("TABLE or VIEW"))
    }
}

fn create(cursor: &mut Cursor) -> Result<Create> {
    let replace = cursor.take("OR REPLACE");
    // All that SQL creates is temporary.
    let _ = cursor.take("TEMP") || cursor.take("TEMPORARY");
    let kind = object_kind(cursor, "CREATE")?;
    let if_taken = match replace {
        true => IfTaken::Replace,
        false if cursor.take("IF NOT EXISTS") => IfTaken::Keep,
        false => IfTaken::Fail,
    };
    let name = cursor.name()?;
    let columns = cursor.list(|cursor| {
        let column = cursor.part()?.text;
        if let Some(Token::Word(_)) = cursor.peek() {
            return Err(SqlError::unsupported("CREATE with column types")
                .at(cursor.advance(1))
                .with_help("write CREATE TABLE name AS SELECT ..., with casts for the types"));
        }
        Ok(column)
    })?;
    cursor.expect("AS")?;
    Ok(Create {
        kind,
        name,
        columns,
        if_taken,
        query: query(cursor)?,
    })
}

fn copy(cursor: &mut Cursor) -> Result<Statement> {
    let mut depth = 0;
    let length = cursor.rest.iter().position(|lexeme| {
        depth +=
            i32::from(lexeme.token == Token::LParen) - i32::from(lexeme.token == Token::RParen);
        depth == 0 && (lexeme.is_word("TO") || lexeme.is_word("FROM"))
    });
    let length = length.unwrap_or(cursor.rest.len());
    let query = match cursor.peek() {
        Some(Token::LParen) => QueryText::new("", cursor.sql, cursor.advance(length)),
        _ => source(cursor, length)?,
    };
    if cursor.is_at("FROM") {
        return Err(SqlError::unsupported("COPY ... FROM")
            .at(cursor.advance(1))
            .with_help("query the file itself: SELECT * FROM 'path'"));
    }
    cursor.expect("TO")?;
    let path = cursor.string("a path")?;
    cursor.take("WITH");
    let options = cursor.list(copy_option)?;
    Ok(Statement::Copy {
        query,
        path,
        options,
    })
}

fn copy_option(cursor: &mut Cursor) -> Result<(String, String)> {
    let name = cursor.part()?.text.to_lowercase();
    cursor.take_token(&Token::Eq);
    let value = match cursor.peek() {
        Some(Token::Comma | Token::RParen) => "true".to_owned(),
        Some(Token::Word(_)) => cursor.part()?.text,
        Some(Token::Number(digits, _)) => {
            cursor.advance(1);
            digits.clone()
        }
        Some(Token::LParen) => {
            let feature = format!("the COPY option {}", name.to_uppercase());
            return Err(SqlError::unsupported(feature).at(cursor.advance(1)));
        }
        _ => cursor.string("a value")?,
    };
    Ok((name, value))
}
