"""An application's store, which can be made to fail."""


class Notebook:
    name = "notebook"

    def __init__(self):
        self.pages, self.error, self.evictions = {}, None, 0

    def evict(self, scope, ids):
        self.evictions += 1
        if self.error:
            raise self.error
        for each in ids:
            self.pages.pop(each, None)

    def restore(self, scope, memories):
        self.pages.update({each.id: each.text for each in memories})

    def verify(self, scope, ids):
        return [each for each in ids if each in self.pages]


def joined(sources):
    return "Trips: " + ", ".join(each.text for each in sources)
