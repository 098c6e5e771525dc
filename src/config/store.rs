//! Opens the store that the settings name.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::settings::Settings;
use crate::store::embedded::Embedded;
use crate::store::redis::{Redis, RedisSettings};
use crate::store::{Store, StoreError, migrate};

/// Long enough for a Redis that was started at the same time, and short for a mistyped address.
const REDIS_WAIT_MAX: Duration = Duration::from_secs(5);
const REDIS_RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// Only a proxy that serves keeps the memo of Redis, since only it can send the alert of a loss.
pub async fn open_store_to_serve(settings: &Settings) -> Result<Arc<dyn Store>, StoreError> {
    let Some(redis_settings) = &settings.store.value.redis else {
        return open_store(settings).await;
    };
    let redis = open_redis(redis_settings).await?;
    migrate::check_servable(&redis).await?;
    redis.keep_memo(redis_settings, settings.store.value.folder());
    Ok(Arc::new(redis))
}

pub async fn open_store(settings: &Settings) -> Result<Arc<dyn Store>, StoreError> {
    let store = open_store_to_migrate(settings).await?;
    migrate::check_servable(&*store).await?;
    Ok(store)
}

pub async fn open_store_to_migrate(settings: &Settings) -> Result<Arc<dyn Store>, StoreError> {
    if let Some(redis) = &settings.store.value.redis {
        return Ok(Arc::new(open_redis(redis).await?));
    }
    let folder = settings.store.value.folder().to_owned();
    let opening = tokio::task::spawn_blocking(move || Embedded::open(&folder));
    Ok(Arc::new(opening.await.map_err(|error| StoreError::Unusable(error.to_string()))??))
}

async fn open_redis(settings: &RedisSettings) -> Result<Redis, StoreError> {
    let started = Instant::now();
    loop {
        match Redis::open(settings).await {
            Err(StoreError::Unavailable(_)) if started.elapsed() < REDIS_WAIT_MAX => {
                tokio::time::sleep(REDIS_RETRY_INTERVAL).await;
            }
            opened => return opened,
        }
    }
}
