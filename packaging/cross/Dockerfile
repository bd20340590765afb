# An image for cross, with the linker and the musl that `make dist` uses.
FROM python:3.12-slim-bookworm
ARG BOARD

# Build scripts and procedural macros are linked for the container itself.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*

COPY scripts/boards.sh scripts/cross-config scripts/lib.sh scripts/toolchain /opt/eprof/scripts/
# cargo reads the .cargo folder of every parent of the project, wherever cross mounts it.
RUN mkdir /.cargo \
    && EPROF_CACHE=/opt/eprof/cache /opt/eprof/scripts/cross-config "$BOARD" >/.cargo/config.toml \
    && chmod -R a+rX /opt/eprof
