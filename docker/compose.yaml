# NEO4J_PASSWORD=... docker compose up                      Neo4j, the plugin and a worker
# NEO4J_PASSWORD=... docker compose up neo4j worker-gpu     the same, with the worker on a GPU
name: gpart

x-worker: &worker
  command: [worker]
  environment:
    NEO4J_URI: bolt://neo4j:7687
    NEO4J_PASSWORD: &password ${NEO4J_PASSWORD:?choose a password of at least 8 characters}
  volumes: [cache:/home/gpart/.cache]
  depends_on:
    neo4j: {condition: service_healthy}
  healthcheck:
    test: [CMD, gpart, worker, --check]
    interval: 30s
    timeout: 15s
    start_period: 30s
  init: true
  restart: unless-stopped

services:
  plugin:
    build: &build {context: .., dockerfile: docker/Dockerfile}
    command: [plugin, install, /plugins]
    volumes: [plugins:/plugins, cache:/home/gpart/.cache]

  # In place of NEO4J_AUTH, which refuses a password with a slash in it, and logs it.
  password:
    image: &image neo4j:5.26-community
    environment:
      PASSWORD: *password
    command: [sh, -c, 'neo4j-admin dbms set-initial-password -- "$$PASSWORD"']
    volumes: [data:/data]

  neo4j:
    image: *image
    ports: [127.0.0.1:7474:7474, 127.0.0.1:7687:7687]
    volumes: [data:/data, plugins:/plugins:ro]
    depends_on:
      password: {condition: service_completed_successfully}
      plugin: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, --quiet, --spider, http://localhost:7474]
      interval: 5s
      retries: 60
    restart: unless-stopped

  worker:
    <<: *worker
    build: *build

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      <<: *build
      args: {TORCH_BACKEND: ""}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  cache:
  data:
  plugins:
