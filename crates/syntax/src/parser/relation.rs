//! The FROM clause: sources, joins, LATERAL VIEW, PIVOT and UNPIVOT.

use firesteel_common::{Error, Result, bail};

use super::Parser;
use crate::ast::{
    Alias, ExprKind, Join, JoinCriteria, JoinKind, LateralView, Pivot, Relation, Sample, SampleSize, SelectItem,
    Source, Step, Unpivot,
};
use crate::lexer::Kind;

/// Spark takes none of these as the alias of a relation, even after AS.
const NEVER_ALIASES: [&str; 16] = [
    "ANTI",
    "CROSS",
    "EXCEPT",
    "FULL",
    "INNER",
    "INTERSECT",
    "JOIN",
    "LATERAL",
    "LEFT",
    "MINUS",
    "NATURAL",
    "ON",
    "RIGHT",
    "SEMI",
    "UNION",
    "USING",
];

const JOINS: [(&str, JoinKind); 13] = [
    ("JOIN", JoinKind::Inner),
    ("INNER JOIN", JoinKind::Inner),
    ("CROSS JOIN", JoinKind::Cross),
    ("LEFT JOIN", JoinKind::Left),
    ("LEFT OUTER JOIN", JoinKind::Left),
    ("RIGHT JOIN", JoinKind::Right),
    ("RIGHT OUTER JOIN", JoinKind::Right),
    ("FULL JOIN", JoinKind::Full),
    ("FULL OUTER JOIN", JoinKind::Full),
    ("SEMI JOIN", JoinKind::Semi),
    ("LEFT SEMI JOIN", JoinKind::Semi),
    ("ANTI JOIN", JoinKind::Anti),
    ("LEFT ANTI JOIN", JoinKind::Anti),
];

impl Relation {
    pub fn new(source: Source, offset: usize) -> Self {
        Self { source, sample: None, alias: None, steps: Vec::new(), offset }
    }

    /// What a SELECT without FROM reads.
    pub(super) fn one_row(offset: usize) -> Self {
        Self::new(Source::Values(vec![Vec::new()]), offset)
    }
}

impl Parser<'_> {
    /// A comma binds as tightly as JOIN does, as in Spark.
    pub(super) fn relations_of_from(&mut self) -> Result<Relation> {
        self.expect("FROM")?;
        let mut relation = self.relation()?;
        while self.sees(",") {
            let offset = self.offset();
            self.skip(1);
            let (lateral, right) = self.right_side()?;
            let join = Join { kind: JoinKind::Inner, lateral, right, criteria: JoinCriteria::None, offset };
            relation.steps.push(Step::Join(Box::new(join)));
            self.steps(&mut relation)?;
        }
        let reshaped = relation.steps.iter().any(|step| matches!(step, Step::Pivot(_) | Step::Unpivot(_)));
        let joins = relation.steps.len();
        while self.sees("LATERAL VIEW") {
            relation.steps.push(self.lateral_view()?);
        }
        if relation.steps.len() > joins && !reshaped && self.reshaping()?.is_some() {
            bail!(
                "NOT_ALLOWED_IN_FROM.LATERAL_WITH_PIVOT",
                "PIVOT and UNPIVOT cannot follow LATERAL VIEW. Use a subquery."
            );
        }
        Ok(relation)
    }

    fn relation(&mut self) -> Result<Relation> {
        let (_, mut relation) = self.right_side()?;
        self.steps(&mut relation)?;
        Ok(relation)
    }

    fn steps(&mut self, relation: &mut Relation) -> Result<()> {
        while let Some(step) = self.step()? {
            relation.steps.push(step);
        }
        Ok(())
    }

    /// A join, PIVOT or UNPIVOT, if one comes next.
    pub(super) fn step(&mut self) -> Result<Option<Step>> {
        let offset = self.offset();
        let natural = self.eat("NATURAL");
        let Some(kind) = self.choose(&JOINS) else {
            return if natural { Err(self.expected("JOIN")) } else { self.reshaping() };
        };
        let (lateral, right) = self.right_side()?;
        let criteria = if natural {
            JoinCriteria::Natural
        } else if self.eat("ON") {
            JoinCriteria::On(self.expression()?)
        } else {
            self.after("USING", Self::identifiers)?.map_or(JoinCriteria::None, JoinCriteria::Using)
        };
        let join = Join { kind, lateral, right, criteria, offset };
        check_join(&join).map_err(|error| error.at(offset))?;
        Ok(Some(Step::Join(Box::new(join))))
    }

    /// A source, and whether LATERAL comes before it.
    fn right_side(&mut self) -> Result<(bool, Relation)> {
        let lateral = self.eat("LATERAL");
        let relation = self.nested(Self::relation_primary)?;
        if lateral && !matches!(relation.source, Source::Query(_) | Source::Function(_)) {
            bail!(
                "INVALID_SQL_SYNTAX.LATERAL_WITHOUT_SUBQUERY_OR_TABLE_VALUED_FUNC",
                "LATERAL comes only before a subquery or a table function."
            );
        }
        Ok((lateral, relation))
    }

    pub(super) fn table_relation(&mut self) -> Result<Relation> {
        let offset = self.offset();
        Ok(Relation::new(Source::Table { name: self.name()?, options: Vec::new() }, offset))
    }

    pub(super) fn relation_primary(&mut self) -> Result<Relation> {
        let offset = self.offset();
        let mut relation = Relation::new(self.source()?, offset);
        if self.sees("TABLESAMPLE (") {
            relation.sample = Some(self.sample()?);
        }
        relation.alias = self.table_alias()?;
        Ok(relation)
    }

    fn source(&mut self) -> Result<Source> {
        if self.sees("(") {
            return match self.is_query(1) {
                true => Ok(Source::Query(Box::new(self.parenthesized(Self::query)?))),
                false => Ok(Source::Nested(Box::new(self.parenthesized(Self::relation)?))),
            };
        }
        if self.sees("VALUES") && !self.ends_operand(1) {
            self.skip(1);
            return Ok(Source::Values(self.list(Self::values_row)?));
        }
        let name = self.name()?;
        if self.sees("(") {
            return Ok(Source::Function(Box::new(self.arguments(name)?)));
        }
        let clause = usize::from(self.sees("FOR"));
        if self.peek(clause + 1) == "AS" && self.peek(clause + 2) == "OF" && !self.ends_operand(clause + 3) {
            bail!("UNSUPPORTED_FEATURE.TIME_TRAVEL", "{name} keeps no earlier versions to read.");
        }
        Ok(Source::Table { name, options: self.with_options()? })
    }

    fn values_row(&mut self) -> Result<Vec<SelectItem>> {
        let expr = self.expression()?;
        Ok(match expr.kind {
            ExprKind::Row(items) | ExprKind::Struct(items) => items,
            _ => vec![SelectItem { expr, aliases: Vec::new() }],
        })
    }

    fn table_alias(&mut self) -> Result<Option<Alias>> {
        // In `VALUES (1) AS (c)`, Spark takes AS for the alias.
        let has_as = !self.sees("AS (") && self.eat("AS");
        let starts_step = matches!(self.peek(0), "PIVOT" | "UNPIVOT" | "TABLESAMPLE")
            && matches!(self.peek(1), "(" | "INCLUDE" | "EXCLUDE");
        if NEVER_ALIASES.contains(&self.peek(0)) || !(has_as || (self.sees_bare_alias() && !starts_step)) {
            return if has_as { Err(self.expected("an alias")) } else { Ok(None) };
        }
        Ok(Some(Alias { name: self.identifier()?, columns: self.identifiers_if_any()? }))
    }

    pub(super) fn sample(&mut self) -> Result<Sample> {
        self.expect("TABLESAMPLE")?;
        let size = self.parenthesized(Self::sample_size)?;
        if let SampleSize::Fraction(fraction) = size
            && !(0.0..=1.0).contains(&fraction)
        {
            bail!("INVALID_SQL_SYNTAX", "A sample takes from 0 to 100 percent of the rows, not {}.", fraction * 100.0);
        }
        Ok(Sample { size, seed: self.after("REPEATABLE", |parser| parser.parenthesized(Self::unsigned))? })
    }

    fn sample_size(&mut self) -> Result<SampleSize> {
        if self.eat("BUCKET") {
            let taken: f64 = self.unsigned()?;
            self.expect("OUT OF")?;
            let fraction = taken / self.unsigned::<f64>()?;
            if self.sees("ON") {
                return Err(Error::unsupported(
                    "TABLESAMPLE (BUCKET ... ON ...). Filter on pmod(hash(...), n) instead",
                ));
            }
            return Ok(SampleSize::Fraction(fraction));
        }
        let number = usize::from(self.sees("-"));
        if self.kind(number) == Kind::Number && self.peek(number + 1) == "PERCENT" {
            let sign = if self.eat("-") { -1.0 } else { 1.0 };
            let percent: f64 = self.unsigned()?;
            self.skip(1);
            return Ok(SampleSize::Fraction(sign * percent / 100.0));
        }
        let rows = self.expression()?;
        self.expect("ROWS")?;
        Ok(SampleSize::Rows(rows))
    }

    pub(super) fn lateral_view(&mut self) -> Result<Step> {
        self.expect("LATERAL VIEW")?;
        let outer = self.peek(1) != "(" && self.eat("OUTER");
        let function = self.name()?;
        let generator = self.arguments(function)?;
        // In `explode(a) AS x`, Spark takes AS for the alias and x for the column.
        let name = self.identifier()?;
        let has_columns = self.eat("AS") || (self.sees_bare_alias() && !matches!(self.peek(0), "PIVOT" | "UNPIVOT"));
        let columns = if has_columns { self.list(Self::identifier)? } else { Vec::new() };
        Ok(Step::LateralView(Box::new(LateralView { outer, generator, alias: Alias { name, columns } })))
    }

    pub(super) fn reshaping(&mut self) -> Result<Option<Step>> {
        let offset = self.offset();
        if self.eat("PIVOT") {
            return Ok(Some(Step::Pivot(Box::new(self.parenthesized(|parser| parser.pivot(offset))?))));
        }
        self.after("UNPIVOT", |parser| Ok(Step::Unpivot(Box::new(parser.unpivot(offset)?))))
    }

    fn pivot(&mut self, offset: usize) -> Result<Pivot> {
        let aggregates = self.list(Self::select_item)?;
        self.expect("FOR")?;
        let columns = self.tuple_or_list(Self::name)?;
        self.expect("IN")?;
        Ok(Pivot { aggregates, columns, values: self.tuple(Self::select_item)?, offset })
    }

    fn unpivot(&mut self, offset: usize) -> Result<Unpivot> {
        let include_nulls = self.choose(&[("INCLUDE NULLS", true), ("EXCLUDE NULLS", false)]) == Some(true);
        self.expect("(")?;
        let has_sets = self.sees("(");
        let value_columns = if has_sets { self.identifiers()? } else { vec![self.identifier()?] };
        self.expect("FOR")?;
        let name_column = self.identifier()?;
        self.expect("IN")?;
        let groups = self.tuple(|parser| {
            let columns = if has_sets { parser.tuple(Self::name)? } else { vec![parser.name()?] };
            let has_alias = parser.eat("AS") || parser.is_identifier(0);
            Ok((columns, has_alias.then(|| parser.declared_identifier()).transpose()?))
        })?;
        self.expect(")")?;
        let alias = self.table_alias()?.map(|alias| alias.name);
        Ok(Unpivot { include_nulls, value_columns, name_column, groups, alias, offset })
    }
}

fn check_join(join: &Join) -> Result<()> {
    use JoinKind::{Anti, Cross, Inner, Left, Semi};
    match (join.lateral, &join.criteria, join.kind) {
        (true, JoinCriteria::Natural, _) => {
            bail!("INCOMPATIBLE_JOIN_TYPES", "A join cannot be both LATERAL and NATURAL.")
        }
        (_, JoinCriteria::Natural, Cross | Semi | Anti) => {
            bail!("INCOMPATIBLE_JOIN_TYPES", "A CROSS, SEMI or ANTI join cannot be NATURAL.")
        }
        (true, JoinCriteria::Using(_), _) => {
            bail!("UNSUPPORTED_FEATURE.LATERAL_JOIN_USING", "A LATERAL join takes ON, not USING.")
        }
        (false, ..) | (_, _, Inner | Cross | Left) => Ok(()),
        _ => bail!("INVALID_LATERAL_JOIN_TYPE", "A LATERAL join is INNER, CROSS or LEFT OUTER."),
    }
}
