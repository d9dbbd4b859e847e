"""The ownership keys on an object."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    prefix: str = "baton.dev"

    @property
    def owner_label(self):
        return f"{self.prefix}/operator-owner"

    @property
    def desired_label(self):
        return f"{self.prefix}/desired-operator-owner"

    @property
    def claim_annotation(self):
        return f"{self.prefix}/operator-owner-claim"

    def owner(self, obj):
        return (obj["metadata"].get("labels") or {}).get(self.owner_label)

    def desired(self, obj):
        return (obj["metadata"].get("labels") or {}).get(self.desired_label)

    def claimant(self, obj):
        claim = (obj["metadata"].get("annotations") or {}).get(self.claim_annotation)
        return json.loads(claim)["owner"] if claim else None

    def found_in(self, obj):
        """The keys that occur anywhere in `obj`, pod templates and selectors included."""
        text = json.dumps(obj)
        keys = (self.owner_label, self.desired_label, self.claim_annotation)
        return [key for key in keys if f'"{key}"' in text]


KEYS = Keys()
