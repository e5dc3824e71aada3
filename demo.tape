# Renders the README's recording: cargo build --release && PATH="$PWD/target/release:$PATH" vhs demo.tape
Output assets/demo.gif
Require prosedeps

Set Shell bash
Set FontFamily "JetBrains Mono"
Set FontSize 15
Set Width 1200
Set Height 680
Set Padding 16
Set Framerate 10
Set TypingSpeed 60ms
Set Theme "Catppuccin Mocha"

Type "prosedeps demo"
Enter
Wait+Screen /behind by 3/
Sleep 2.5s

# Browse: who requires what, and what a contract says.
Type@900ms "jj"
Sleep 1s
Type "kk"
Enter
Sleep 500ms
Type "G"
Sleep 2s
Type "q"
Sleep 1s

# Install: the new toolkit wants a newer utils.
Type "i"
Wait+Screen /Version conflict/
Sleep 4s
Type "c"
Sleep 2s
Type "q"
Space
Sleep 1s
Type "w"
Wait+Screen /Wrote the lock/
Sleep 2s

# Update: one bump matters, one does not, and one hides something.
Type "u"
Wait+Screen /flagged/
Sleep 3s
Type "d"
Sleep 3.5s
Type "q"
Type "j"
Sleep 2.5s
Type "j"
Sleep 5s
Type "L"
Sleep 2.5s
Type "q"
Type "w"
Wait+Screen /Wrote the lock/
Sleep 3s
