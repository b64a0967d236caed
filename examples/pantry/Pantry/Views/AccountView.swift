import SwiftUI

struct AccountView: View {
    @Environment(Session.self) private var session
    @State private var email = ""
    @State private var password = ""

    private var accountTitle: LocalizedStringKey { "Account" }

    var body: some View {
        NavigationStack {
            VStack(spacing: 16) {
                if session.isLoading {
                    loadingNote
                } else if let address = session.signedInAs {
                    Image(systemName: "person").font(.system(size: 52))
                    greeting(address)
                    signOutButton
                } else {
                    emailField
                    passwordField
                    signInButton
                    if session.wasRefused {
                        refusal
                    }
                }
                Spacer()
            }
            .padding(20)
            .navigationTitle(accountTitle)
        }
    }

    private var loadingNote: some View {
        Text("Loading…").foregroundStyle(.secondary)
    }

    private func greeting(_ address: String) -> some View {
        Text("Signed in as \(address)")
    }

    private var signOutButton: some View {
        Button("Sign out", action: session.signOut).buttonStyle(.bordered)
    }

    private var emailField: some View {
        CaptionedField("Email", text: $email).textInputAutocapitalization(.never)
    }

    private var passwordField: some View {
        SecureField("Password", text: $password).textFieldStyle(.roundedBorder)
    }

    private var signInButton: some View {
        PrimaryButton("Sign in") {
            Task { await session.signIn(email: email, password: password) }
        }
    }

    private var refusal: some View {
        Text("Wrong email or password").foregroundStyle(.red)
    }
}
