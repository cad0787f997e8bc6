"""One module per training framework, `lightning` and `transformers`. Import the one you need."""
