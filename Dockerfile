FROM python:3.11-slim

# Set it to PyTorch's index of CPU builds for an image without the gigabytes of CUDA libraries.
ARG PIP_EXTRA_INDEX_URL
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt /source

# The pretrained models and the converted filter. A volume here saves fetching them at each start.
ENV HF_HOME=/cache/huggingface GENCNER_CACHE=/cache/gencner
RUN useradd --create-home --uid 1000 gencner && install --directory --owner gencner /cache
USER 1000
VOLUME /cache

EXPOSE 8000
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
ENTRYPOINT ["gencner"]
CMD ["serve", "--host", "0.0.0.0"]
