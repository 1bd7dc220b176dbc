//! Cubes as JSON, in the form that the server of the *cubes* toolkit has.

use std::collections::HashMap;
use std::sync::Arc;

use aggrow::cube::{Model, Question};
use aggrow::text::{self, Style};
use aggrow::{Cancellation, Encode, Error, Object, OwnedValue, Result, code, ensure, error, object};
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::Role;
use crate::service::Service;

const MAX_PAGE_SIZE: u32 = 10_000;
const MAX_ANSWER_BYTES: usize = 64 << 20;

type Parameters = HashMap<String, String>;

struct Request {
    service: Arc<Service>,
    /// Those of the path and those of the query string.
    parameters: Parameters,
    cancellation: Cancellation,
}

/// Stops the query once nobody waits for its answer.
struct Waiter(Cancellation);

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub fn routes() -> Router<Arc<Service>> {
    let route = |answer: fn(&Request) -> Result<OwnedValue>, known: &'static [&str]| {
        get(move |State(service), Path(path), Query(query)| respond(answer, known, service, path, query))
    };
    Router::new()
        .route("/cubes", route(list, &[]))
        .route("/cube/{cube}/model", route(model, &[]))
        .route(
            "/cube/{cube}/aggregate",
            route(aggregate, &["cut", "drilldown", "aggregates", "order", "page", "pagesize"]),
        )
        .route(
            "/cube/{cube}/members/{dimension}",
            route(members, &["cut", "hierarchy", "level", "order", "page", "pagesize"]),
        )
        .route("/cube/{cube}/facts", route(facts, &["cut", "page", "pagesize"]))
}

async fn respond(
    answer: fn(&Request) -> Result<OwnedValue>,
    known: &'static [&str],
    service: Arc<Service>,
    path: Parameters,
    query: Vec<(String, String)>,
) -> Response {
    let waiter = Waiter(Cancellation::default());
    let mut request = Request { service, parameters: path, cancellation: waiter.0.clone() };
    let work = move || {
        for (name, value) in query {
            ensure!(name == "db" || known.contains(&&*name), code::BAD_VALUE, "unknown parameter '{name}'");
            // A parameter may be repeated, as a way to list its items.
            let separator = if name == "order" { ',' } else { '|' };
            request
                .parameters
                .entry(name)
                .and_modify(|earlier| *earlier += &format!("{separator}{value}"))
                .or_insert(value);
        }
        json(&answer(&request)?)
    };
    let outcome =
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(error!(code::INTERNAL, "internal error")));
    let (status, body) = outcome.map_or_else(|error| failure(&error), |body| (StatusCode::OK, body));
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}

fn json(value: &OwnedValue) -> Result<String> {
    let mut json = String::new();
    text::print(&mut json, value.get(), Style::Relaxed).map(|()| json + "\n")
}

fn failure(error: &Error) -> (StatusCode, String) {
    let status = match error.code() {
        code::NAMESPACE_NOT_FOUND => StatusCode::NOT_FOUND,
        code::INTERNAL | code::FILE_STREAM_FAILED | code::DATA_CORRUPTION => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    };
    (status, json(&object! {"code": error.code(), "message": error.to_string()}.to_value()).unwrap_or_default())
}

impl Request {
    fn text(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> Result<Option<u32>> {
        let given = Some(self.text(name)).filter(|text| !text.is_empty());
        let parse = |text: &str| {
            text.parse().map_err(|_| error!(code::BAD_VALUE, "{name} must be a whole number, not '{text}'"))
        };
        given.map(parse).transpose()
    }

    fn databases(&self) -> Result<Vec<String>> {
        match self.text("db") {
            "" => self.service.root.names(&self.service.engine),
            name => Ok(vec![name.into()]),
        }
    }

    /// The cube that the path names, and its database.
    fn cube(&self) -> Result<(String, Arc<Model>)> {
        let (name, mut found) = (self.text("cube"), Vec::new());
        for database in self.databases()? {
            found.extend(self.service.database(&database)?.cube(name)?.map(|model| (database, model)));
        }
        ensure!(found.len() < 2, code::BAD_VALUE, "several databases have a cube '{name}'; name one with db=");
        found.pop().ok_or_else(|| error!(code::NAMESPACE_NOT_FOUND, "there is no cube '{name}'"))
    }

    fn question(&self, default_size: u32) -> Result<Question> {
        let page_size = self.number("pagesize")?.unwrap_or(default_size);
        ensure!(page_size <= MAX_PAGE_SIZE, code::BAD_VALUE, "pagesize is at most {MAX_PAGE_SIZE}");
        let [cut, drilldown, aggregates, order] =
            ["cut", "drilldown", "aggregates", "order"].map(|name| self.text(name).into());
        Ok(Question {
            cut,
            drilldown,
            aggregates,
            order,
            page: self.number("page")?.unwrap_or_default(),
            page_size: Some(page_size),
        })
    }

    fn run(&self, database: &str, model: &Model, pipeline: OwnedValue) -> Result<Vec<Object>> {
        let mut query = self.service.query(Role::Read, database, model.fact(), pipeline)?;
        query.cancellation = self.cancellation.clone();
        let (mut documents, mut bytes) = (Vec::new(), 0);
        for batch in self.service.engine.plan(&query)?.run(Ok)? {
            for document in batch?.iter() {
                bytes += document.as_bytes().len();
                ensure!(bytes <= MAX_ANSWER_BYTES, code::BAD_VALUE, "the answer is over 64 MiB; lower pagesize");
                documents.push(document.into());
            }
        }
        Ok(documents)
    }
}

fn list(request: &Request) -> Result<OwnedValue> {
    let mut all = Vec::new();
    for database in request.databases()? {
        let cubes = request.service.database(&database)?.cubes()?;
        all.extend(cubes.iter().map(|model| object! {"name": model.name(), "label": model.label(), "db": &database}));
    }
    Ok(all.to_value())
}

fn model(request: &Request) -> Result<OwnedValue> {
    Ok(request.cube()?.1.describe().to_value())
}

fn aggregate(request: &Request) -> Result<OwnedValue> {
    let ((database, model), question) = (request.cube()?, request.question(MAX_PAGE_SIZE)?);
    let view = model.view(&question)?;
    let overview = request.run(&database, &model, view.overview()?)?.pop().unwrap_or_default();
    Ok(view.report(overview.document()).to_value())
}

fn members(request: &Request) -> Result<OwnedValue> {
    let ((database, model), dimension) = (request.cube()?, request.text("dimension"));
    let drilldown = model.whole_drilldown(dimension, request.text("hierarchy"), request.text("level"))?;
    let question = Question { drilldown, ..request.question(MAX_PAGE_SIZE)? };
    let members = request.run(&database, &model, model.view(&question)?.members()?)?;
    Ok(object! {"dimension": dimension, "data": members}.to_value())
}

fn facts(request: &Request) -> Result<OwnedValue> {
    let ((database, model), question) = (request.cube()?, request.question(1000)?);
    Ok(request.run(&database, &model, model.view(&question)?.facts())?.to_value())
}
