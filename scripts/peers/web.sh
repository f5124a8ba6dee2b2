#!/bin/sh
# Installs the tracking libraries, web frameworks and browser that the collector is tested with.
# A second run changes nothing.
set -eu
cd "$(dirname "$0")/../.."
. scripts/install.sh

if ! has chromium && ! has google-chrome && has apt-get; then from_debian chromium; fi
install_peer from_npm trackers @segment/analytics-node@3.1.0 @segment/analytics-next@1.84.3 \
  @segment/snippet@5.2.1 @rudderstack/rudder-sdk-node@3.1.1 @rudderstack/analytics-js@3.34.1 playwright-core@1.66.1
install_peer from_npm frameworks express@5.3.0 fastify@5.12.10 next@16.5.3 react@19.3.1 react-dom@19.3.1 \
  prom-client@15.1.3 @opentelemetry/api@1.9.0 @opentelemetry/sdk-trace-base@2.12.2 @opentelemetry/sdk-metrics@2.12.2 yaml@2.9.1
