//! Who may ask, and what a browser may do with the answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::service::Service;

const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const ALWAYS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    // Any web page can point a name of its own at this machine. Elsewhere, the certificate vouches for the name.
    let mut response = if service.address.ip().is_loopback() && !is_for_this_machine(request.headers()) {
        (StatusCode::FORBIDDEN, "this server answers only as localhost or a loopback address\n").into_response()
    } else if is_known(&service, credentials(request.headers())).await {
        next.run(request).await
    } else {
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"aggrow\", charset=\"UTF-8\"")];
        (StatusCode::UNAUTHORIZED, challenge, "give a user's name and password\n").into_response()
    };
    response.headers_mut().extend(ALWAYS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn is_for_this_machine(headers: &HeaderMap) -> bool {
    let is_local = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    let [named] = &headers.get_all(header::HOST).iter().collect::<Vec<_>>()[..] else { return false };
    Authority::try_from(named.as_bytes()).is_ok_and(|named| !named.as_str().contains('@') && is_local(named.host()))
}

fn credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (name, password) = decoded.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some((name.into(), password.into()))
}

async fn is_known(service: &Service, credentials: Option<(String, String)>) -> bool {
    let Some(users) = service.users.clone() else { return true };
    let Some((name, password)) = credentials else { return false };
    tokio::task::spawn_blocking(move || users.verify(&name, &password).is_some()).await.unwrap_or_default()
}
