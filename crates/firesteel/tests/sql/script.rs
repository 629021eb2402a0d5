//! Runs one file. Each record is written again from what the server answers, and passes if that changes nothing.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use sqllogictest::{ColumnType, Condition, Connection, ExpectedError, QueryExpect, SortMode, StatementExpect};

use crate::Result;
use crate::client::{Answer, Refusal, Session};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);

/// The label that puts a query's column names before its rows.
const NAMES: &str = "names";

static ERROR_CLASS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[(([A-Z][A-Z0-9_]+)(\.[A-Z0-9_.]+)?)\]").expect("a valid pattern"));

/// A query's types are spelt out, as in `query int,decimal(9,2)`. The parser takes them a letter at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Letter(char);

impl ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        Some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}

type Record = sqllogictest::Record<Letter>;

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

pub struct Script<'a> {
    path: &'a Path,
    port: u16,
    database: String,
    /// What `${scratch}` stands for: a folder that does not exist yet, and that the server may use.
    scratch: PathBuf,
    sessions: HashMap<Connection, Session>,
}

impl<'a> Script<'a> {
    pub fn new(path: &'a Path, port: u16, scratch: &Path) -> Self {
        let area = path.canonicalize().ok().and_then(|path| Some(path.parent()?.file_name()?.to_owned()));
        let name =
            format!("slt_{}_{}", area.unwrap_or_default().display(), path.file_stem().unwrap_or_default().display());
        let database = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Self { path, port, scratch: scratch.join(&database), database, sessions: HashMap::new() }
    }

    pub async fn run(mut self, rewrite: bool, tally: &mut Tally) -> Result<()> {
        let text = std::fs::read_to_string(self.path)?;
        let mut records: Vec<Record> = sqllogictest::parse_with_name(&text, self.path.to_string_lossy())?;
        let mut owner = Session::open(self.port, Default::default()).await?;
        let is_spark = owner
            .query("SELECT version()")
            .await
            .is_ok_and(|version| version.rows.concat().iter().all(|text| !text.to_lowercase().contains("firesteel")));
        let drop_database = format!("DROP DATABASE IF EXISTS {} CASCADE", self.database);
        owner.query(&drop_database).await?;
        owner.query(&format!("CREATE DATABASE {}", self.database)).await?;
        for record in &mut records {
            let expected = record.clone();
            let Some(place) = self.observe(record, if is_spark { "spark" } else { "firesteel" }).await? else {
                continue;
            };
            if rewrite && expects_error(record) && !expects_error(&expected) {
                println!("Recorded as an error: {place}");
            }
            if rewrite || *record == expected {
                tally.passed += 1;
            } else {
                println!("{place}\n-- expected\n{expected}-- got\n{record}");
                tally.failed += 1;
            }
        }
        if rewrite {
            let text: String = records.iter().map(|record| format!("{record}\n")).collect();
            std::fs::write(self.path, format!("{}\n", text.trim_end()))?;
        }
        owner.query(&drop_database).await.map(drop)
    }

    /// Runs a record, if it is a statement for this server, and puts what happened in the place of what it expects.
    async fn observe(&mut self, record: &mut Record, server: &str) -> Result<Option<String>> {
        let (loc, conditions, connection, sql) = match &*record {
            Record::Statement { loc, conditions, connection, sql, .. }
            | Record::Query { loc, conditions, connection, sql, .. } => (loc.to_string(), conditions, connection, sql),
            Record::Comment(_) | Record::Newline | Record::Condition(_) | Record::Connection(_) => return Ok(None),
            other => return Err(format!("this kind of record is not supported: {other}").into()),
        };
        let applies = |condition: &Condition| match condition {
            Condition::OnlyIf { label } => label == server,
            Condition::SkipIf { label } => label != server,
        };
        if !conditions.iter().all(applies) {
            return Ok(None);
        }
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, self.session(connection).await?.query(sql)).await;
        let outcome = match outcome.map_err(|_| format!("no answer to {loc}"))? {
            Ok(answer) => Ok(answer),
            Err(error) => Err(error.downcast::<Refusal>().map_err(|error| format!("{error}, at {loc}"))?.0),
        };
        let detail =
            outcome.as_ref().err().and_then(|message| message.lines().next()).map(|line| format!(" {line:.400}"));
        match (record, outcome) {
            (Record::Statement { expected, .. }, Ok(_)) => *expected = StatementExpect::Ok,
            (Record::Query { expected, .. }, Ok(answer)) => *expected = results(expected, answer),
            (Record::Statement { expected: StatementExpect::Error(expected), .. }, Err(message))
            | (Record::Query { expected: QueryExpect::Error(expected), .. }, Err(message))
                if is_expected(expected, &message) => {}
            (Record::Statement { expected, .. }, Err(message)) => {
                *expected = StatementExpect::Error(class_of(&message)?)
            }
            (Record::Query { expected, .. }, Err(message)) => *expected = QueryExpect::Error(class_of(&message)?),
            _ => {}
        }
        Ok(Some(format!("{loc}:{}", detail.unwrap_or_default())))
    }

    async fn session(&mut self, connection: &Connection) -> Result<&mut Session> {
        if !self.sessions.contains_key(connection) {
            let configuration = [
                ("use:database".to_owned(), self.database.clone()),
                ("set:hivevar:scratch".to_owned(), self.scratch.display().to_string()),
            ];
            self.sessions.insert(connection.clone(), Session::open(self.port, configuration.into()).await?);
        }
        Ok(self.sessions.get_mut(connection).ok_or("no session")?)
    }
}

fn expects_error(record: &Record) -> bool {
    matches!(
        record,
        Record::Statement { expected: StatementExpect::Error(_), .. }
            | Record::Query { expected: QueryExpect::Error(_), .. }
    )
}

/// A new query needs no types before its options: `query rowsort` is enough to record it.
fn results(expected: &QueryExpect<Letter>, answer: Answer) -> QueryExpect<Letter> {
    let (mut sort_mode, mut label) = (None, None);
    if let QueryExpect::Results { types, sort_mode: given_sort_mode, label: given_label, .. } = expected {
        let first_word: String = types.iter().map(Letter::to_char).collect();
        sort_mode = given_sort_mode.or((first_word == "rowsort").then_some(SortMode::RowSort));
        label = given_label.clone().or((first_word == NAMES).then_some(first_word));
    }
    let mut results: Vec<_> = answer.rows.iter().map(|row| row.join(" | ")).collect();
    if matches!(sort_mode, Some(SortMode::RowSort | SortMode::ValueSort)) {
        results.sort();
    }
    if label.as_deref() == Some(NAMES) {
        results.insert(0, answer.names.join(" | "));
    }
    let types = answer.types.join(",").chars().map(Letter).collect();
    QueryExpect::Results { types, sort_mode, result_mode: None, label, results }
}

/// `expected` is a class, with or without its subclass, and then any words that the message must hold.
fn is_expected(expected: &ExpectedError, message: &str) -> bool {
    let ExpectedError::Inline(expected) = expected else { return false };
    let (class, words) = expected.as_str().split_once(' ').unwrap_or((expected.as_str(), ""));
    // Some of Spark's errors have no class yet. The file then names Firesteel's.
    let Some(found) = ERROR_CLASS.captures(message) else { return true };
    (class == &found[1] || class == &found[2]) && message.contains(words)
}

fn class_of(message: &str) -> Result<ExpectedError> {
    let class = ERROR_CLASS.captures(message).map_or("NO_CLASS_IN_SPARK".to_owned(), |found| found[2].to_owned());
    Ok(ExpectedError::Inline(Regex::new(&class)?))
}
