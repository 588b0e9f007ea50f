FROM python:3.14-slim

# A CPU build of torch is a tenth of the size. The GPU profile leaves this empty, for PyPI's build.
ARG TORCH_BACKEND=cpu

COPY pyproject.toml README.md /source/
COPY cypher/java /source/cypher/java
COPY gpart_neo4j /source/gpart_neo4j
RUN pip install --no-cache-dir "uv>=0.8,<1" \
    && uv pip install --system --no-cache --compile-bytecode \
        ${TORCH_BACKEND:+--torch-backend="$TORCH_BACKEND"} /source \
    && UV_PYTHON_INSTALL_DIR=/opt/python uv venv --no-project --python 3.13 /usr/local/kaminpar \
    && uv pip install --no-cache --python /usr/local/kaminpar --group /source/pyproject.toml:kaminpar \
    && useradd --create-home --uid 10001 gpart \
    && install -d -o gpart /plugins /home/gpart/.cache

USER 10001
ENTRYPOINT ["gpart"]
CMD ["worker"]
