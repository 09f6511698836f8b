"""The API. Each route is `POST /v1/VERB` with the arguments of the client's verb as its JSON body."""
