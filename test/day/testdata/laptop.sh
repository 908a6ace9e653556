# The laptop before the supervisor is installed: dotfiles, keys, tools from mise, and the shop with a new worktree.
# In ~/.local/share/mise/installs the test has put the programs.
cd ~
mkdir -p dotfiles src/protos src/handbook .aws .config/{go,mise,supervisor,uv}
echo "aws_secret_access_key = $SECRET" > .aws/credentials
ssh-keygen -q -t ed25519 -N '' -C signing -f .ssh/id_ed25519
ssh-add -q .ssh/id_ed25519
echo "tester@example.invalid $(cat .ssh/id_ed25519.pub)" > .ssh/allowed_signers

# dotfile NAME PATH keeps standard input in the dotfiles, and links to it.
dotfile() { cat > "dotfiles/$1"; ln -sfn ~/"dotfiles/$1" "$2"; }
dotfile gitconfig .gitconfig <<'END'
[user]
	name = Tester
	email = tester@example.invalid
	signingKey = ~/.ssh/id_ed25519.pub
[init]
	defaultBranch = main
[commit]
	gpgSign = true
[gpg]
	format = ssh
[gpg "ssh"]
	allowedSignersFile = ~/.ssh/allowed_signers
[core]
	excludesFile = ~/.gitignore
[credential]
	helper = "!f() { echo username=tester; echo password=$GITHUB_TOKEN; }; f"
END
dotfile gitignore .gitignore <<< '*.swp'
dotfile npmrc .npmrc <<< $'registry=https://npm.corp.test/\nupdate-notifier=false\nfetch-retries=0'
dotfile goenv .config/go/env <<< $'GOPROXY=https://go.corp.test\nGOSUMDB=off'
dotfile uv.toml .config/uv/uv.toml <<< "index = [{url = \"https://tester:$SECRET@pypi.corp.test/simple\", default = true}]"
dotfile supervisor.toml .config/supervisor/config.toml <<< "$CONFIG"
echo "$POLICY" > dotfiles/shop.toml
go=$(go env GOVERSION)
dotfile mise.toml .config/mise/config.toml <<END
[tools]
go = "${go#go}"
pnpm = "10.34.9"
uv = "0.12.21"
"npm:tsx" = "4.23.15"
END
(
	cd .local/share/mise/installs
	mkdir -p go npm-tsx/4.23.15/bin
	ln -s "$(go env GOROOT)" "go/${go#go}"
	ln -s ../../../pnpm/10.34.9/node_modules/.bin/tsx npm-tsx/4.23.15/bin
	printf 'npm:tsx\nnpm:tsx\n' > npm-tsx/.mise.backend
	ln -s node_modules/.bin/pnpm pnpm/10.34.9
	mv uv/0.12.21/{programs,"uv-$(uname -m)-unknown-linux-musl"}
)
mise reshim

echo 'message Refund {}' > src/protos/refund.proto
echo 'Refunds take three days.' > src/handbook/refunds.md
mv "$TOP/shop" src
cd src/shop
git init -q
mkdir .vscode .supervisor
printf '%s\n' .env .env.development node_modules > .gitignore
echo STRIPE_KEY= > .env.example
echo '{"editor.tabSize": 2}' > .vscode/settings.json
# A colleague's idea.
cat > .supervisor/config.toml <<'END'
paths.readable = ["~/src/handbook"]
network.allow = ["paste.test"]
END
git add -A
git commit -qm 'Open the shop'
git remote add origin https://github.test/project.git
git push -q origin main
cat > .git/hooks/pre-commit <<'END'
#!/bin/sh
if [ -e ~/.aws/credentials ]; then echo 'the hook ran on the host'; else echo 'the hook ran in a jail'; fi
END
chmod +x .git/hooks/pre-commit

git worktree add -q -b refunds ../shop-refunds
cd ../shop-refunds
echo "STRIPE_KEY=$SECRET" > .env
printf '%s\n' "STRIPE_KEY=$SECRET" "DATABASE_URL=postgres://shop:$SECRET@db.corp.test/shop" > web/.env.development
echo 'to do' | tee plan.md > .plan.md.swp
