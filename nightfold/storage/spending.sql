-- What a paid engine has cost on each UTC day, requests under way included. Keys are opaque; '' is the whole home.
CREATE TABLE IF NOT EXISTS spent (day TEXT NOT NULL, key TEXT NOT NULL, cost REAL NOT NULL, PRIMARY KEY (day, key)) WITHOUT ROWID;

-- Requests under way, at the most they can cost. One that a crash left behind stays spent.
CREATE TABLE IF NOT EXISTS holds (id TEXT PRIMARY KEY, day TEXT NOT NULL, key TEXT NOT NULL, cost REAL NOT NULL, until REAL NOT NULL)
