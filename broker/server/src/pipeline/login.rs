//! Login: SASL on a connection, before its first request and again whenever the client renews it.
//!
//! A stranger gets one login, of a few small requests, and is cut off at a deadline that counts from its connecting.

use std::time::Duration;

use daybook_auth::sasl::Mechanism;
use daybook_wire::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};
use daybook_wire::{ApiKey, Frame, Request, RequestHead, Response, ResponseError};
use futures_util::FutureExt;
use futures_util::future::ready;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout, timeout_at};

use super::closed::Closed;
use super::connection::{Arrived, Connection};
use super::read::Begun;
use crate::api::Reply;
use crate::metrics;
use crate::security::{Exchange, Pass, Step};
use crate::settings::SaslTerms;

/// What Kafka's Java client allows itself at first.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const REFUSAL_LINGER: Duration = Duration::from_secs(1);
/// A client asks a second time if its first version was too new.
const MAX_API_VERSIONS: usize = 3;

pub(super) struct LoggedIn {
    pass: Pass,
    at: Instant,
    lifetime: Option<Duration>,
}

impl<'a, R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Connection<'a, R, W> {
    pub(super) async fn log_in(&mut self, terms: &SaslTerms, accepted: Instant) -> Result<(), Closed> {
        let log_in = async {
            let mut request = self.small_request(terms).await?;
            for _ in 0..MAX_API_VERSIONS {
                if request.head.api == ApiKey::ApiVersions {
                    self.dispatch(request).await?;
                    request = self.small_request(terms).await?;
                }
            }
            self.exchange(terms, request).await
        };
        timeout_at(accepted + LOGIN_TIMEOUT, log_in).await.map_err(|_| Closed::LoginTooSlow)?
    }

    pub(super) async fn renew_login(&mut self, terms: &SaslTerms, handshake: Arrived<'a>) -> Result<(), Closed> {
        self.responder.drain().await?;
        timeout(LOGIN_TIMEOUT, self.exchange(terms, handshake)).await.map_err(|_| Closed::LoginTooSlow)?
    }

    pub(super) fn check_login_is_current(&mut self) -> Result<(), Closed> {
        let has_expired = |login: &LoggedIn| login.lifetime.is_some_and(|lifetime| login.at.elapsed() > lifetime);
        if self.logged_in.as_deref().is_some_and(has_expired) {
            return Err(Closed::LoginExpired(self.session.user().into()));
        }
        self.check_password_is_kept()
    }

    pub(super) fn check_password_is_kept(&mut self) -> Result<(), Closed> {
        let holds = self.logged_in.as_mut().is_none_or(|login| login.pass.holds(&self.pipeline.security));
        if holds { Ok(()) } else { Err(Closed::PasswordWithdrawn(self.session.user().into())) }
    }

    async fn exchange(&mut self, terms: &SaslTerms, handshake: Arrived<'a>) -> Result<(), Closed> {
        // After version 0 of the handshake, the mechanism's messages come with nothing around them but their lengths.
        let is_bare = handshake.head.version == 0;
        let mut exchange = Exchange::new(self.agree_on_mechanism(terms, handshake).await?);
        loop {
            let (head, message) = if is_bare {
                let begun = self.small_frame(terms).await?;
                (None, self.reader.finish(begun).await?.0)
            } else {
                let request = self.small_request(terms).await?;
                let (head, SaslAuthenticateRequest { auth_bytes, .. }) = self.expect(request)?;
                (Some(head), auth_bytes)
            };
            match exchange.step(&self.pipeline.security, &message).await {
                Ok(Step::Challenge(challenge)) => self.answer(head, challenge, None).await?,
                Ok(Step::Accepted(pass, last)) => match self.admit(pass, terms) {
                    Ok(()) => return self.answer(head, last, terms.lifetime).await,
                    Err(reason) => return self.refuse(head, reason, exchange.known_user()).await,
                },
                Err(error) => return self.refuse(head, &error.to_string(), exchange.known_user()).await,
            }
        }
    }

    async fn agree_on_mechanism(&mut self, terms: &SaslTerms, request: Arrived<'a>) -> Result<Mechanism, Closed> {
        let (head, SaslHandshakeRequest { mechanism, .. }) = self.expect(request)?;
        let agreed = terms.mechanisms.iter().copied().find(|offered| offered.name() == &*mechanism);
        let response = SaslHandshakeResponse::default()
            .with_error_code(agreed.map_or(ResponseError::UnsupportedSaslMechanism.code(), |_| 0))
            .with_mechanisms(terms.mechanisms.iter().map(|offered| offered.name().into()).collect());
        self.send(&head, &response).await?;
        agreed.ok_or(Closed::Mechanism)
    }

    fn admit(&mut self, pass: Pass, terms: &SaslTerms) -> Result<(), &'static str> {
        match self.logged_in {
            Some(_) if pass.user != self.session.user() => return Err("a connection cannot change its user"),
            Some(_) => self.count("renewed"),
            None => {
                self.session = self.pipeline.security.session(&pass.user, self.client_address.ip());
                self.count("accepted");
            }
        }
        self.logged_in = Some(Box::new(LoggedIn { pass, at: Instant::now(), lifetime: terms.lifetime }));
        Ok(())
    }

    async fn answer(
        &mut self,
        head: Option<RequestHead>,
        message: String,
        lifetime: Option<Duration>,
    ) -> Result<(), Closed> {
        let Some(head) = head else { return self.reply(Reply::Send(Frame::bare(message.as_bytes()))).await };
        let response = SaslAuthenticateResponse::default()
            .with_auth_bytes(message.into())
            .with_session_lifetime_ms(lifetime.map_or(0, |lifetime| lifetime.as_millis() as i64));
        self.send(&head, &response).await
    }

    /// A bare exchange has no way to say why.
    async fn refuse(&mut self, head: Option<RequestHead>, reason: &str, user: Option<&str>) -> Result<(), Closed> {
        self.count("refused");
        if let Some(head) = head {
            let response = SaslAuthenticateResponse::default()
                .with_error_code(ResponseError::SaslAuthenticationFailed.code())
                .with_error_message(Some(format!("Authentication failed: {reason}").into()));
            // The refusal is what to log, whether or not the client is still there.
            let _ = self.send(&head, &response).await;
            // kafka-python throws away an answer that it reads together with the close, so the client goes first.
            let _ = timeout(REFUSAL_LINGER, self.reader.ended()).await;
        }
        Err(Closed::LoginRefused { user: user.map(str::to_owned), reason: reason.into() })
    }

    fn count(&self, outcome: &str) {
        metrics::LOGINS.with_label_values(&[&*self.door.name, outcome]).inc();
    }

    async fn small_frame(&mut self, terms: &SaslTerms) -> Result<Begun, Closed> {
        self.responder.drain().await?;
        let size = self.reader.size(terms.max_request_bytes).await.map_err(Closed::before_login)?;
        self.reader.begin(size).await
    }

    async fn small_request(&mut self, terms: &SaslTerms) -> Result<Arrived<'a>, Closed> {
        let begun = self.small_frame(terms).await?;
        self.finish_reading(begun).await
    }

    fn expect<T: Request>(&self, Arrived { head, body, .. }: Arrived<'_>) -> Result<(RequestHead, T), Closed> {
        if head.api != T::API {
            return Err(Closed::NotLoggedIn(head.api));
        }
        self.pipeline.table.look_up(&head)?;
        // The cause could quote the request.
        let request = T::decode(body, head.version).map_err(|_| Closed::BadLoginRequest(head.api))?;
        Ok((head, request))
    }

    async fn send(&mut self, head: &RequestHead, response: &(impl Response + Sync)) -> Result<(), Closed> {
        self.reply(Reply::of(response, head.version, head.correlation_id)).await
    }

    async fn reply(&mut self, reply: Reply) -> Result<(), Closed> {
        self.responder.push(ready(Ok(reply)).boxed());
        self.responder.drain().await
    }
}
