//! Telling statements apart, and reading the short ones.

use firesteel_common::{Error, Result, bail};

use super::Parser;
use super::function::checked_name;
use super::select::no_transform;
use crate::ast::{
    AlterDatabase, AlterTable, AnalyzeScope, Command, CreateDatabase, Existing, ExplainMode, Lifetime, Statement,
};

pub(super) const DATABASE: [&str; 3] = ["DATABASE", "SCHEMA", "NAMESPACE"];
const ONLY_IN_HIVE: &str = "GRANT, REVOKE, EXPORT, IMPORT, LOCK, UNLOCK, START, COMMIT, ROLLBACK, DFS, CREATE INDEX, \
    ALTER INDEX, DROP INDEX, CREATE ROLE, DROP ROLE, CREATE TEMPORARY MACRO, DROP TEMPORARY MACRO, SHOW GRANT, SHOW ROLE, \
    SHOW ROLES, SHOW CURRENT ROLES, SHOW PRINCIPALS, SHOW COMPACTIONS, SHOW TRANSACTIONS, SHOW INDEXES, SHOW LOCKS";
const TEMPORARY: [&str; 2] = ["TEMPORARY", "TEMP"];

impl Parser<'_> {
    pub(crate) fn top_statement(&mut self) -> Result<Statement> {
        match self.sees("BEGIN") {
            true => Ok(Statement::Command(Box::new(Command::Script(self.script()?)))),
            false => self.statement(),
        }
    }

    pub(super) fn statement(&mut self) -> Result<Statement> {
        if let Some(words) = ONLY_IN_HIVE.split(", ").find(|words| self.sees(words)) {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "{words} is a statement of Hive that Spark SQL does not have.");
        }
        let rule: fn(&mut Self) -> Result<Command> = match self.peek(0) {
            "SELECT" | "WITH" | "FROM" | "VALUES" | "TABLE" | "(" | "INSERT" | "UPDATE" | "DELETE" | "MERGE" => {
                return self.nested(Self::query_or_insert);
            }
            "EXPLAIN" => return self.nested(Self::explain),
            "SET" => Self::set,
            "RESET" => Self::reset,
            "USE" => Self::use_database,
            "DECLARE" => Self::declare,
            "EXECUTE" => Self::execute_immediate,
            "SHOW" => |parser| parser.show().map(Command::Show),
            "DESCRIBE" | "DESC" => |parser| parser.describe().map(Command::Describe),
            "CREATE" => Self::create,
            "REPLACE" => |parser| parser.create_table(Existing::MustReplace),
            "ALTER" => Self::alter,
            "DROP" => Self::drop,
            "COMMENT" => Self::comment_on,
            "ANALYZE" => Self::analyze,
            "MSCK" | "REPAIR" => Self::repair,
            "LOAD" => Self::load,
            "REFRESH" => Self::refresh,
            "CACHE" => Self::cache,
            "CLEAR" => |parser| parser.expect("CACHE").map(|()| Command::ClearCache),
            "UNCACHE" => |parser| {
                parser.expect("TABLE")?;
                Ok(Command::Uncache { if_exists: parser.eat("IF EXISTS"), name: parser.name()? })
            },
            "UNDROP" => |parser| {
                parser.expect("TABLE")?;
                parser.name().map(Command::UndropTable)
            },
            "TRUNCATE" => |parser| {
                parser.expect("TABLE")?;
                Ok(Command::Truncate { table: parser.name()?, partition: parser.partition_spec()? })
            },
            "OPTIMIZE" => |parser| {
                Ok(Command::Optimize { table: parser.name()?, filter: parser.after("WHERE", Self::expression)? })
            },
            _ => return Err(self.unknown_statement()),
        };
        self.skip(1);
        Ok(Statement::Command(Box::new(rule(self)?)))
    }

    fn unknown_statement(&self) -> Error {
        match self.peek(0) {
            "ADD" | "LIST" => Error::unsupported(format_args!(
                "{} {}, since it has no JVM. Write functions in SQL, with CREATE FUNCTION ... RETURN",
                self.peek(0),
                self.peek(1)
            )),
            "MAP" | "REDUCE" => no_transform(),
            "CALL" => Error::unsupported("stored procedures. Use a BEGIN ... END script"),

            _ => self.expected("a statement"),
        }
    }

    fn explain(&mut self) -> Result<Statement> {
        self.expect("EXPLAIN")?;
        let mode = self.choose(&[
            ("EXTENDED", ExplainMode::Extended),
            ("FORMATTED", ExplainMode::Formatted),
            ("CODEGEN", ExplainMode::Codegen),
            ("COST", ExplainMode::Cost),
        ]);
        Ok(Statement::Explain { mode: mode.unwrap_or(ExplainMode::Simple), statement: Box::new(self.statement()?) })
    }

    fn create(&mut self) -> Result<Command> {
        if self.eat_any(&DATABASE) {
            return self.create_database().map(Command::CreateDatabase);
        }
        let existing = if self.eat("OR REPLACE") { Existing::Replace } else { Existing::Fail };
        let lifetime = match (self.eat("GLOBAL"), self.eat_any(&TEMPORARY)) {
            (false, false) => Lifetime::Permanent,
            (false, true) => Lifetime::Temporary,
            (true, true) => Lifetime::GlobalTemporary,
            (true, false) => return Err(self.expected("TEMPORARY")),
        };
        if self.eat("VIEW") {
            self.create_view(existing, lifetime)
        } else if lifetime != Lifetime::GlobalTemporary && self.eat("FUNCTION") {
            self.create_function(existing, lifetime == Lifetime::Temporary)
        } else if lifetime == Lifetime::Permanent {
            self.create_table(existing)
        } else {
            self.create_temporary_table(existing)
        }
    }

    /// Takes IF NOT EXISTS into account, if it comes next.
    pub(super) fn if_not_exists(&mut self, existing: Existing) -> Result<Existing> {
        match (self.eat("IF NOT EXISTS"), existing) {
            (false, _) => Ok(existing),
            (true, Existing::Fail) => Ok(Existing::Keep),
            (true, _) => bail!("INVALID_SQL_SYNTAX", "Use one of OR REPLACE and IF NOT EXISTS."),
        }
    }

    /// Reads a clause that may come once into `slot`.
    pub(super) fn once<T>(
        &mut self,
        phrase: &str,
        slot: &mut Option<T>,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<bool> {
        if slot.is_some() && self.sees(phrase) {
            bail!("DUPLICATE_CLAUSES", "{phrase} is given twice. Remove one.");
        }
        let Some(value) = self.after(phrase, rule)? else { return Ok(false) };
        *slot = Some(value);
        Ok(true)
    }

    fn create_database(&mut self) -> Result<CreateDatabase> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.name()?;
        let (mut comment, mut location, mut properties) = (None, None, None);
        while self.once("COMMENT", &mut comment, Self::string)?
            || self.once("LOCATION", &mut location, Self::string)?
            || self.once("WITH DBPROPERTIES", &mut properties, Self::properties)?
            || self.once("WITH PROPERTIES", &mut properties, Self::properties)?
        {}
        Ok(CreateDatabase { name, if_not_exists, comment, location, properties: properties.unwrap_or_default() })
    }

    fn drop(&mut self) -> Result<Command> {
        let temporary = self.eat_any(&TEMPORARY);
        let kind = self.peek(0);
        let known = match temporary {
            true => matches!(kind, "FUNCTION" | "VARIABLE" | "VAR"),
            false => matches!(kind, "FUNCTION" | "TABLE" | "VIEW") || DATABASE.contains(&kind),
        };
        if !known {
            return Err(self.expected("TABLE, VIEW, DATABASE, FUNCTION or TEMPORARY VARIABLE"));
        }
        self.skip(1);
        let if_exists = self.eat("IF EXISTS");
        let name = self.name()?;
        Ok(match kind {
            "TABLE" => Command::DropTable { name, if_exists, purge: self.eat("PURGE") },
            "VIEW" => Command::DropView { name, if_exists },
            "FUNCTION" => Command::DropFunction { name: checked_name(name, temporary)?, if_exists, temporary },
            "VARIABLE" | "VAR" => Command::DropVariable { name, if_exists },
            _ => {
                let cascade = self.choose(&[("CASCADE", true), ("RESTRICT", false)]) == Some(true);
                Command::DropDatabase { name, if_exists, cascade }
            }
        })
    }

    fn comment_on(&mut self) -> Result<Command> {
        self.expect("ON")?;
        let is_database = self.eat_any(&DATABASE);
        if !is_database {
            self.expect("TABLE")?;
        }
        let name = self.name()?;
        self.expect("IS")?;
        let comment = if self.eat("NULL") { None } else { Some(self.string()?) };
        Ok(match is_database {
            true => Command::AlterDatabase { name, change: AlterDatabase::SetComment(comment.unwrap_or_default()) },
            false => Command::AlterTable { name, view: false, change: AlterTable::SetComment(comment) },
        })
    }

    fn analyze(&mut self) -> Result<Command> {
        if self.eat("TABLES") {
            let database = self.in_database()?;
            self.expect("COMPUTE STATISTICS")?;
            return Ok(Command::AnalyzeTables { database, no_scan: self.eat("NOSCAN") });
        }
        self.expect("TABLE")?;
        let (table, partition) = (self.name()?, self.partition_spec()?);
        self.expect("COMPUTE STATISTICS")?;
        let scope = if self.eat("NOSCAN") {
            AnalyzeScope::Size
        } else if self.eat("FOR ALL COLUMNS") {
            AnalyzeScope::AllColumns
        } else {
            self.after("FOR COLUMNS", |parser| parser.list(Self::identifier))?
                .map_or(AnalyzeScope::Rows, AnalyzeScope::Columns)
        };
        Ok(Command::Analyze { table, partition, scope })
    }

    fn repair(&mut self) -> Result<Command> {
        self.eat("REPAIR");
        self.expect("TABLE")?;
        let table = self.name()?;
        let modes =
            [("ADD PARTITIONS", (true, false)), ("DROP PARTITIONS", (false, true)), ("SYNC PARTITIONS", (true, true))];
        let (add, drop) = self.choose(&modes).unwrap_or((true, false));
        Ok(Command::Repair { table, add, drop })
    }

    fn load(&mut self) -> Result<Command> {
        self.expect("DATA")?;
        let local = self.eat("LOCAL");
        self.expect("INPATH")?;
        let path = self.string()?;
        let overwrite = self.eat("OVERWRITE");
        self.expect("INTO TABLE")?;
        Ok(Command::Load { path, local, overwrite, table: self.name()?, partition: self.partition_spec()? })
    }

    fn refresh(&mut self) -> Result<Command> {
        if self.eat("TABLE") {
            self.name().map(Command::RefreshTable)
        } else if self.eat("FUNCTION") {
            self.name().map(Command::RefreshFunction)
        } else if self.is_string(0) {
            self.string().map(Command::RefreshPath)
        } else if self.at_statement_end(0) {
            Err(self.expected("TABLE, FUNCTION or a path"))
        } else {
            Ok(Command::RefreshPath(self.rest_of_text().to_owned()))
        }
    }

    fn cache(&mut self) -> Result<Command> {
        self.eat("LAZY");
        self.expect("TABLE")?;
        let name = self.name()?;
        self.after("OPTIONS", Self::properties)?;
        let has_query = self.eat("AS") || !self.at_statement_end(0);
        Ok(Command::Cache { name, query: has_query.then(|| self.sourced(Self::query)).transpose()?.map(Box::new) })
    }
}
