//! Runs a `BEGIN ... END` script, one statement at a time. Its result is that of the last query that it ran.

use std::sync::Arc;

use arrow::array::AsArray;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Error, Result, bail, error};
use firesteel_plan::command::{Frame, Variable};
use firesteel_syntax::ast::{self, Block, Condition, Handler, LoopKind, ScriptStep};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::execution::Execution;
use crate::result::Output;

/// Nobody knows which query is the last until the script ends, so each one's rows are held until the next.
const MAX_RESULT_BYTES: usize = 64 << 20;

/// How deep blocks, branches and loops may nest. Each level is a frame on a compute thread's stack.
const MAX_DEPTH: usize = 64;

/// Where a script goes after a step.
enum Flow<'a> {
    Next,
    Leave(&'a str),
    Iterate(&'a str),
}

struct Script<'a> {
    execution: &'a Execution,
    result: Output,
    depth: usize,
}

pub(crate) async fn run(block: &Block, execution: &Execution) -> Result<Output> {
    let mut script = Script { execution, result: Output::nothing(), depth: 0 };
    script.block(block).await?;
    Ok(script.result)
}

impl<'a> Script<'a> {
    fn steps<'s>(&'s mut self, steps: &'a [ScriptStep]) -> BoxFuture<'s, Result<Flow<'a>>> {
        async move {
            if self.depth == MAX_DEPTH {
                bail!("LIMIT_EXCEEDED", "The script nests more than {MAX_DEPTH} levels deep.");
            }
            self.depth += 1;
            let mut flow = Ok(Flow::Next);
            for step in steps {
                // A loop that runs no query must still give way to others, and to a cancel.
                tokio::task::consume_budget().await;
                flow = self.step(step).await;
                if !matches!(flow, Ok(Flow::Next)) {
                    break;
                }
            }
            self.depth -= 1;
            flow
        }
        .boxed()
    }

    async fn step(&mut self, step: &'a ScriptStep) -> Result<Flow<'a>> {
        match step {
            ScriptStep::Statement(text) => {
                self.statement(text).await.map(|()| Flow::Next).map_err(Error::without_place)
            }
            ScriptStep::Block(block) => self.block(block).await,
            ScriptStep::Branch { branches, otherwise } => {
                for (condition, steps) in branches {
                    if self.holds(condition).await? {
                        return self.steps(steps).await;
                    }
                }
                self.steps(otherwise).await
            }
            ScriptStep::Loop { label, kind: LoopKind::For { row, query }, body } => {
                self.for_each_row(label.as_deref(), row, query, body).await
            }
            ScriptStep::Loop { label, kind, body } => self.repeat(label.as_deref(), kind, body).await,
            ScriptStep::Leave(label) => Ok(Flow::Leave(label)),
            ScriptStep::Iterate(label) => Ok(Flow::Iterate(label)),
        }
    }

    async fn in_frame(&mut self, frame: Frame, steps: &'a [ScriptStep], handlers: &'a [Handler]) -> Result<Flow<'a>> {
        Arc::make_mut(&mut self.execution.frames.lock()).push(frame);
        let mut flow = self.steps(steps).await;
        if let Some(handler) = flow.as_ref().err().and_then(|error| handler_for(error, handlers)) {
            flow = self.steps(&handler.body).await;
        }
        Arc::make_mut(&mut self.execution.frames.lock()).pop();
        flow
    }

    async fn block(&mut self, block: &'a Block) -> Result<Flow<'a>> {
        let frame = Frame { label: block.label.clone(), ..Frame::default() };
        Ok(match self.in_frame(frame, &block.steps, &block.handlers).await? {
            Flow::Leave(label) if Some(label) == block.label.as_deref() => Flow::Next,
            flow => flow,
        })
    }

    async fn repeat(&mut self, label: Option<&str>, kind: &LoopKind, body: &'a [ScriptStep]) -> Result<Flow<'a>> {
        loop {
            if let LoopKind::While(condition) = kind
                && !self.holds(condition).await?
            {
                return Ok(Flow::Next);
            }
            if let Some(flow) = ends_loop(self.steps(body).await?, label) {
                return Ok(flow);
            }
            if let LoopKind::Until(condition) = kind
                && self.holds(condition).await?
            {
                return Ok(Flow::Next);
            }
        }
    }

    async fn for_each_row(
        &mut self,
        label: Option<&str>,
        row: &Option<String>,
        query: &str,
        body: &'a [ScriptStep],
    ) -> Result<Flow<'a>> {
        let Output { columns, mut batches } = self.query(query).await?;
        while let Some(batch) = batches.try_next().await? {
            for index in 0..batch.num_rows() {
                let variables = columns.iter().zip(batch.columns()).map(|(column, values)| {
                    let (value, data_type) =
                        (ScalarValue::try_from_array(values, index)?, column.data_type.without_lengths());
                    Ok((column.name.to_lowercase(), Variable { value, data_type, default: None }))
                });
                let frame = Frame { label: row.clone(), variables: variables.collect::<Result<_>>()? };
                if let Some(flow) = ends_loop(self.in_frame(frame, body, &[]).await?, label) {
                    return Ok(flow);
                }
            }
        }
        Ok(Flow::Next)
    }

    async fn query(&mut self, text: &str) -> Result<Output> {
        let execution = self.execution;
        async { execution.run(&execution.parse(text)?).await }.await.map_err(Error::without_place)
    }

    async fn holds(&mut self, condition: &str) -> Result<bool> {
        let Output { columns, mut batches } = self.query(&format!("SELECT ({condition})")).await?;
        if !matches!(&columns[..], [column] if column.data_type == DataType::Boolean) {
            bail!("INVALID_BOOLEAN_STATEMENT", "The condition {condition} is not a BOOLEAN.");
        }
        let mut holds = false;
        while let Some(batch) = batches.try_next().await? {
            holds |= batch.column(0).as_boolean().true_count() > 0;
        }
        Ok(holds)
    }

    async fn statement(&mut self, text: &str) -> Result<()> {
        let statement = self.execution.parse(text)?;
        let Output { columns, mut batches } = self.execution.run(&statement).await?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            bytes += batch.get_array_memory_size();
            rows.extend((bytes <= MAX_RESULT_BYTES).then_some(Ok(batch)));
        }
        if bytes > MAX_RESULT_BYTES {
            rows = vec![Err(error!("LIMIT_EXCEEDED", "A script's result is at most 64 MB. Run the query by itself."))];
        }
        let is_query = match statement {
            ast::Statement::Command(command) => {
                matches!(*command, ast::Command::ExecuteImmediate { .. }) && columns != Output::nothing().columns
            }
            other => matches!(other, ast::Statement::Query(_)),
        };
        if is_query {
            self.result = Output { columns, batches: stream::iter(rows).boxed() };
        }
        Ok(())
    }
}

/// Where the script goes if `flow`, from the body of the loop with this label, ends the loop.
fn ends_loop<'a>(flow: Flow<'a>, label: Option<&str>) -> Option<Flow<'a>> {
    match flow {
        Flow::Next => None,
        Flow::Iterate(target) if Some(target) == label => None,
        Flow::Leave(target) if Some(target) == label => Some(Flow::Next),
        outward => Some(outward),
    }
}

/// The handler whose condition names `error` most closely. No handler stops a cancel, a timeout or a fault of ours.
fn handler_for<'a>(error: &Error, handlers: &'a [Handler]) -> Option<&'a Handler> {
    let (class, state) = (error.class(), error.sqlstate());
    if matches!(class, "QUERY_CANCELLED" | "QUERY_TIMEOUT" | "INTERNAL_ERROR") {
        return None;
    }
    let main_class = class.split('.').next().unwrap_or(class);
    let general = if state.starts_with("02") { Condition::NotFound } else { Condition::AnyException };
    let conditions = [
        Condition::Class(class.into()),
        Condition::Class(main_class.into()),
        Condition::SqlState(state.into()),
        general,
    ];
    conditions.iter().find_map(|condition| handlers.iter().find(|handler| handler.conditions.contains(condition)))
}
