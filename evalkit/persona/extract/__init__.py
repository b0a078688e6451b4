"""Finding a repository's reviewers, and writing a persona from the earlier comments of one."""
