from tests.support.installation import WAIT_S

PREFIXES = {"embedder_query_prefix": "query: ", "embedder_passage_prefix": "passage: "}


def test_the_database_keeps_the_prefixes_so_that_every_process_uses_them(install, endpoint):
    site = install()
    site.start_worker()
    site.new_client(**PREFIXES).reindex(embedder="prefixed", embedder_url=endpoint.url, timeout=WAIT_S)
    endpoint.reset()

    memory = site.scope()
    memory.remember("Soup on Friday", kind="episodic")
    memory.settle(WAIT_S)
    site.stop_workers()
    memory.remember("Bread on Monday", kind="episodic")
    assert memory.recall("soup")[0].text == "Soup on Friday"

    assert {"passage: Soup on Friday", "passage: Bread on Monday", "query: soup"} <= set(endpoint.embedded)
    assert all(text.startswith(tuple(PREFIXES.values())) for text in endpoint.embedded)
