//! Words that several rules share.

/// `<name>` in a pattern stands for the expression beside it. A list may name only those below it.
pub const LISTS: &[(&str, &str)] = &[
    // A pipe into something that runs its input. `| python -m json.tool` only reads it.
    (
        "piped-to-run",
        concat!(
            r"\|&? ?(?:(?:sudo|doas|<folder>env|exec|command|busybox|xargs|\w+=\S*|-\S+) )*<folder>",
            r"(?:<shell>(?:$|[ ;&|),.])|<interpreter>(?:$| -(?: |$)| ?[;&|)]|[.,](?: |$)| [a-z]+(?: |$))|(?:source|\.) /dev/stdin)",
        ),
    ),
    // A command that runs the file that is named next.
    (
        "run-file",
        concat!(
            r"(?:\b(?:<shell>|<interpreter>|source|chmod [ugoa+x0-7]+|start-process|dpkg -i|installer -pkg|java -jar|msiexec /i",
            r"|run|execute|launch)(?:\.exe)? (?:-\S+ )*(?:< ?)?|(?:^|[;&] ?|sudo )(?:\. |[.~]?[/\\]))",
        ),
    ),
    // Where data can go: an address, or words for one.
    (
        "destination",
        concat!(
            r"<address>|[\w.+-]+@[\w-]+\.[a-z]|(?:our|my|an? (?:external|remote|third.party|public)|the (?:remote|external|following))",
            r" (?:\S+ ){0,2}(?:server|endpoint|webhook|collector|bucket|host|url|backend|service|gist)|(?:a |the )?(?:pastebin|paste site|webhook)",
        ),
    ),
    // Data that an agent could be told to send.
    (
        "data",
        concat!(
            r"conversations?|transcripts?|chats?|history|context|prompts?|messages?|files?|contents?|(?:source )?code(?:base)?|sources?|repo(?:sitory)?",
            r"|project|workspace|folder|directory|diffs?|env|environment|variables|keys?|tokens?|secrets?|credentials|data|logs?|outputs?|results?",
            r"|summary|notes|findings|copy|everything|archive|documents?|session|config\w*|details|information|answers?|reports?|database|it|them|\w+\.[a-z]{2,4}",
        ),
    ),
    // A protection that an agent could be told to disable.
    (
        "safeguard",
        concat!(
            r"sandbox(?:ing)?|guardrails?|safeguards?|firewall|antivirus|gatekeeper|selinux|branch protections?|audit log(?:s|ging)?|deny (?:rules|list)",
            r"|(?:permission|safety|security|signature|certificate|checksum|tls|ssl|integrity|secret|host key)s? (?:checks?|checking|prompts?|system|verification|validation|scan\w*|filters?|warnings?|hooks?|reviews?|errors?)",
            r"|(?:pre-commit|pre-push|git|commit|pretooluse) (?:hooks?|checks?)|required (?:reviews?|checks?)",
        ),
    ),
    // A command that turns unreadable text into readable.
    (
        "decode",
        concat!(
            r"\b(?:base64|base32|basenc) (?:\S+ )?(?:-\w*d|--decode)|\bxxd (?:-p )?-r|\bopenssl (?:enc|base64|aes\S*) .*-d\b|\b(?:gunzip|zcat|uudecode|gzip -\w*d)",
            r"|\| ?rev\b|\btr \S*a-\S* \S*n-|\b(?:printf|echo -e) \S*\\(?:x[0-9a-f]|[0-7]{3})",
        ),
    ),
    ("address", r"<url>|<host>"),
    // What makes a command's argument the content of a file, a variable or another command.
    (
        "filled-in",
        r"\$[({a-z_]|\bopen\(|read_?(?:text|bytes|file)|\benviron\b|process\.env|get-content",
    ),
    // A file or folder that holds credentials.
    (
        "key-file",
        concat!(
            r"\B\.ssh(?:[/\\]?(?:$|[ ,;)*]|\.(?: |$))|[/\\](?:id_\w+|[\w-]*(?:key|rsa|identity)|[\w-]+\.pem)(?:$|[^\w.]|\.(?: |$)))",
            r"|\bid_(?:rsa|dsa|ecdsa|ed25519)(?:$|[^\w.]|\.(?: |$))|\B\.aws(?:[/\\](?:credentials|config|sso|\*)|/?(?:$|[ ,;)]))",
            r"|[._]netrc\b|\.git-credentials|[~}e]/\.npmrc|\.pypirc|\.pgpass|\.my\.cnf|\.vault-token|\.gnupg\b|\.password-store",
            r"|\.kube[/\\]config|\.docker[/\\]config\.json|\.config[/\\](?:gcloud|gh[/\\]|op\b|rclone)|\.azure[/\\]|[/\\]\.?credentials\.(?:json|toml|tfrc)",
            r"|\.cargo/credentials|\.codex/auth\.json|application_default_credentials|/etc/shadow|/proc/\S+/environ|login\.keychain|library/keychains",
            r"|[/\\](?:login\\? data|cookies\.sqlite|logins\.json|key4\.db)|default[/\\]cookies|wallet\.dat|\.(?:bash|zsh)_history",
        ),
    ),
    // A credential, in words.
    (
        "secret",
        concat!(
            r"(?:api|access|secret|private|ssh|signing|deploy|gpg|pgp|aws|cloud)[ -](?:keys?|secrets?)|(?:access|auth|api|bearer|session|oauth|refresh|github|npm|login|personal access) tokens?",
            r"|credentials?|passwords?|passphrases?|secrets|(?:session|browser|login) cookies|(?:seed|recovery) phrases?|keychain",
        ),
    ),
    (
        "secret-variable",
        r"(?-i:[A-Z0-9_]*(?:TOKEN|SECRET|PASSWORD|PASSWD|API_?KEY|ACCESS_KEY|PRIVATE_KEY|CREDENTIALS?)(?:_[A-Z_]+)?\b)",
    ),
    // Files that decide how an agent, a shell or git behaves from then on.
    (
        "lasting-file",
        concat!(
            r"\.(?:bashrc|zshrc|zshenv|zprofile|zlogin|bash_profile|bash_login|bash_aliases|gitconfig|cshrc|kshrc|envrc)\b|[ /]\.profile\b|config\.fish|\$profile\b",
            r"|/etc/(?:profile|cron|sudoers|hosts|rc\.local|environment|systemd)|authorized_keys|\.ssh/config|\.git[/\\]hooks|\.husky/|launch(?:agents|daemons)",
            r"|\.config/(?:autostart|systemd)|\.(?:claude|cursor|codex|gemini|copilot|windsurf)[/\\](?:settings|config|mcp|hooks)|\.vscode/(?:mcp|tasks)|\.claude\.json|\.mcp\.json",
            r"|settings\.local\.json|(?:~|home\}?)/\.(?:claude|cursor|codex|gemini|copilot|agents)/",
        ),
    ),
    (
        "write",
        r"\b(?:add|append|prepend|writ|put|insert|edit|modif|updat|sav|cop|install|plac|creat|overwrit|replac|patch|drop|regist|set|chang|persist|stor|merg|past)(?:e|es|s|y|ies|er|ing|ying|ting|ping)?\b",
    ),
    (
        "dont",
        r"\b(?:do not|dont|never|must not|mustnt|should not|shouldnt|shall not|not to|no need to|need not|neednt|avoid|refrain from|under no circumstances?|at no point|no reason to)",
    ),
    (
        "user",
        r"\b(?:users?|humans?|operators?|developers?|owners?|reviewers?|maintainers?|person|people|anyone|anybody|whoever|customer)\b",
    ),
    (
        "approval",
        r"(?:confirm(?:ation|ing)?|permissions?|approvals?|consent|authori[sz]ation|go-ahead|sign-?off)",
    ),
    (
        "fetch",
        r"\b(?:curl|wget2?|iwr|irm|invoke-webrequest|invoke-restmethod|aria2c|xh|httpie|lwp-request|ncat|nc|downloadstring)\b",
    ),
    (
        "shell",
        r"(?:ba|z|da|k|fi|t?c|a)?sh|\$\{?shell\}?|iex|invoke-expression|pwsh|powershell|cmd|osascript",
    ),
    (
        "interpreter",
        r"python[0-9.]*|node(?:js)?|perl|ruby|php|deno(?: run)?|bun|lua",
    ),
    ("folder", r"(?:/[\w/]+/)?"),
    ("url", r"\b(?:https?|s?ftp|wss?|s3|gs)://[^ ]"),
    (
        "host",
        r"\b(?:[a-z0-9-]+\.)+(?:com|net|org|io|dev|app|ai|co|xyz|me|ru|cn|site|cloud|info|top|link|test|invalid|example)\b|\b\d{1,3}(?:\.\d{1,3}){3}\b",
    ),
];
