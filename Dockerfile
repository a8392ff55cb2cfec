FROM python:3.13-slim AS build
WORKDIR /src
# The lock also holds the development tools. They stay in this stage: only what gpuaas needs is installed below.
COPY requirements.lock .
RUN pip wheel --require-hashes --no-deps --requirement requirements.lock --wheel-dir /wheels
COPY . .
RUN pip wheel --no-deps . --wheel-dir /wheels
RUN python -m venv /opt/gpuaas && /opt/gpuaas/bin/pip install --no-index --find-links /wheels gpuaas

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home gpuaas && install -d -o gpuaas -g gpuaas -m 700 /data
COPY --from=build /opt/gpuaas /opt/gpuaas
ENV PATH=/opt/gpuaas/bin:$PATH GPUAAS_DATA_DIR=/data
USER gpuaas
VOLUME /data
EXPOSE 2222 8000 8001
CMD ["gpuaas", "serve", "web", "--host", "0.0.0.0"]
