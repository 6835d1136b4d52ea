//! SaslHandshake and SaslAuthenticate, where no login is due. The pipeline takes them where one is.

use std::ops::RangeInclusive;

use daybook_wire::ResponseError::IllegalSaslState;
use daybook_wire::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use crate::api::Context;

pub(super) const HANDSHAKE_VERSIONS: RangeInclusive<i16> = 0..=1;
pub(super) const AUTHENTICATE_VERSIONS: RangeInclusive<i16> = 0..=2;

pub(super) async fn handshake((): (), _: Context, _: SaslHandshakeRequest) -> SaslHandshakeResponse {
    SaslHandshakeResponse::default().with_error_code(IllegalSaslState.code())
}

pub(super) async fn authenticate((): (), _: Context, _: SaslAuthenticateRequest) -> SaslAuthenticateResponse {
    let message = "no login is due: this listener has no SASL, or this connection has logged in";
    SaslAuthenticateResponse::default()
        .with_error_code(IllegalSaslState.code())
        .with_error_message(Some(message.into()))
}
