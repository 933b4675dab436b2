# gencner in front of vLLM on an NVIDIA GPU. docs/deployment.md explains it.

# vLLM loads adapters by their paths, so both services have the store at the same place.
x-store: &store
  type: bind
  source: ${STORE:-./adapters}
  target: /store
  read_only: true
  bind:
    create_host_path: false

services:
  gencner:
    build: .
    command: [serve, --host, 0.0.0.0, --adapters, /store, --engine, "http://vllm:8000"]
    environment:
      GENCNER_API_KEY: ${GENCNER_API_KEY:?Choose a key for the clients to send}
      HF_TOKEN:
    ports: ["127.0.0.1:8000:8000"]
    volumes: [*store, "gencner-cache:/cache"]
    depends_on: [vllm]
    stop_grace_period: 30s
    restart: unless-stopped

  # It publishes no port, since whoever reaches it can load and unload adapters.
  vllm:
    image: vllm/vllm-openai:v0.32.0
    entrypoint: [vllm, serve]
    command:
      - ${BASE_MODEL:-HuggingFaceTB/SmolLM2-135M}
      - --revision=${REVISION:-93efa2f097d58c2a74874c7e644dbc9b0cee75a2}
      - --max-model-len=2048
      - --enable-prefix-caching
      - --enable-lora
      - --max-loras=8
      - --max-cpu-loras=64
      - --max-lora-rank=${MAX_LORA_RANK:-16}
    environment:
      VLLM_ALLOW_RUNTIME_LORA_UPDATING: "1"
      VLLM_NO_USAGE_STATS: "1"
      HF_TOKEN:
    volumes: [*store, "vllm-cache:/root/.cache"]
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
    restart: unless-stopped

volumes:
  gencner-cache:
  vllm-cache:
