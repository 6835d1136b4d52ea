//! The calls about groups.

use std::time::Duration;

use reqwest::Method;

use crate::{CallError, Group, Groups, Moves, Seek, Server, group_segment};

/// The broker asks coordinators and then leaders, and waits a while for each that is silent.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(20);

impl Server {
    pub async fn groups(&self) -> Result<Groups, CallError> {
        self.call(self.request(Method::GET, &["groups"])?.timeout(SURVEY_TIMEOUT)).await
    }

    pub async fn group(&self, name: &str) -> Result<Group, CallError> {
        self.call(self.request(Method::GET, &["groups", &group_segment(name)])?.timeout(SURVEY_TIMEOUT)).await
    }

    pub async fn effect_of_seeking(&self, name: &str, seek: &Seek) -> Result<Moves, CallError> {
        self.call(self.query(&["groups", &group_segment(name), "seek"], seek)?.timeout(SURVEY_TIMEOUT)).await
    }

    pub async fn seek(&self, name: &str, seek: &Seek) -> Result<Moves, CallError> {
        self.call(self.request(Method::POST, &["groups", &group_segment(name), "seek"])?.json(seek)).await
    }

    pub async fn delete_group(&self, name: &str) -> Result<(), CallError> {
        self.send(self.request(Method::DELETE, &["groups", &group_segment(name)])?).await.map(drop)
    }
}
