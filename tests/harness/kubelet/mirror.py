"""A copy of all objects of one kind, kept by a watch."""

from ..api import CONNECTION_ERRORS, ApiError


class Mirror:
    """`objects`, by UID, is replaced and never changed, so any thread may read it."""

    def __init__(self, api, resource):
        self.objects = {}
        self._api = api
        self._resource = resource
        self._watch = None

    def refresh(self):
        try:
            if not self._watch or not self._watch.open:
                self._list_and_watch()
        except (ApiError, *CONNECTION_ERRORS):
            return  # Tests stop the API server.
        objects = dict(self.objects)
        while self._watch.events:
            event = self._watch.events.pop(0)
            if event["type"] == "DELETED":
                objects.pop(event["object"]["metadata"]["uid"], None)
            elif event["type"] != "ERROR":
                objects[event["object"]["metadata"]["uid"]] = event["object"]
        self.objects = objects

    def close(self):
        if self._watch:
            self._watch.close()
        self._watch = None

    def _list_and_watch(self):
        self.close()
        listing = self._api.call("GET", self._resource.path())
        self.objects = {each["metadata"]["uid"]: each for each in listing["items"]}
        version = listing["metadata"]["resourceVersion"]
        self._watch = self._api.watch(self._resource, resourceVersion=version)
