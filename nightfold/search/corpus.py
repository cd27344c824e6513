from nightfold.storage.home import User
from nightfold.storage.store import Store


def refresh_cache(user: User, store: Store) -> None:
    pass
