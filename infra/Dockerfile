# From the repository's root: docker build -f infra/Dockerfile -t ebbtide .
FROM python:3.11-slim AS build
COPY pyproject.toml requirements.txt README.md /source/
COPY ebbtide /source/ebbtide
RUN python -m venv /opt/ebbtide \
    && /opt/ebbtide/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM python:3.11-slim
COPY --from=build /opt/ebbtide /opt/ebbtide
ENV PATH=/opt/ebbtide/bin:$PATH \
    EBBTIDE_ALLOW_LOCAL=false \
    EBBTIDE_HOME=/var/lib/ebbtide \
    EBBTIDE_DOWNLOADS=/var/cache/ebbtide \
    EBBTIDE_LOG_FORMAT=json
RUN useradd --uid 10001 --create-home ebbtide \
    && install --directory --owner ebbtide /var/lib/ebbtide /var/cache/ebbtide
USER 10001
# The models go into the image, so that a container starts without reaching the model hub.
ARG EBBTIDE_EMBEDDER
ENV EBBTIDE_EMBEDDER=$EBBTIDE_EMBEDDER
RUN ["ebbtide", "download"]
ENTRYPOINT ["ebbtide"]
CMD ["worker"]
